#include "http/websocket.h"

#include <openssl/rand.h>
#include <wslay/wslay.h>

#include <array>

#include "base/base64.h"

namespace rayferry::http {

struct WebSocket::State {
  wslay_event_context_ptr context = nullptr;
  std::string_view input;
  std::string output;
  std::vector<Piece> pieces;
  bool in_control_frame = false;
  bool begins_message = false;

  static State& of(void* state) { return *static_cast<State*>(state); }

  static ssize_t read(wslay_event_context_ptr context, std::uint8_t* to, std::size_t room, int, void* state) {
    std::string_view& input = of(state).input;
    const std::size_t size = input.copy(reinterpret_cast<char*>(to), room);
    input.remove_prefix(size);
    if (size > 0) return static_cast<ssize_t>(size);
    wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
    return -1;
  }

  static ssize_t write(wslay_event_context_ptr, const std::uint8_t* from, std::size_t size, int,
                       void* state) {
    of(state).output.append(reinterpret_cast<const char*>(from), size);
    return static_cast<ssize_t>(size);
  }

  static int make_mask(wslay_event_context_ptr, std::uint8_t* to, std::size_t size, void*) {
    return RAND_bytes(to, static_cast<int>(size)) == 1 ? 0 : -1;
  }

  static void on_frame(wslay_event_context_ptr, const wslay_event_on_frame_recv_start_arg* frame,
                       void* state) {
    of(state).in_control_frame = wslay_is_ctrl_frame(frame->opcode) != 0;
    if (frame->opcode == WSLAY_TEXT_FRAME || frame->opcode == WSLAY_BINARY_FRAME)
      of(state).begins_message = true;
  }

  static void on_chunk(wslay_event_context_ptr, const wslay_event_on_frame_recv_chunk_arg* chunk,
                       void* state) {
    if (of(state).in_control_frame || chunk->data_length == 0) return;
    of(state).pieces.push_back({std::exchange(of(state).begins_message, false),
                                {reinterpret_cast<const char*>(chunk->data), chunk->data_length}});
  }

  void queue(std::uint8_t opcode, std::string_view payload) const {
    const wslay_event_msg message{opcode, reinterpret_cast<const std::uint8_t*>(payload.data()),
                                  payload.size()};
    wslay_event_queue_msg(context, &message);
  }
};

Headers WebSocket::upgrade_headers(const std::string& protocols) {
  std::array<char, 16> nonce{};
  RAND_bytes(reinterpret_cast<std::uint8_t*>(nonce.data()), nonce.size());
  Headers headers{{"Upgrade", "websocket"},
                  {"Sec-WebSocket-Version", "13"},
                  {"Sec-WebSocket-Key", to_base64({nonce.data(), nonce.size()})}};
  if (!protocols.empty()) headers.emplace_back("Sec-WebSocket-Protocol", protocols);
  return headers;
}

WebSocket::WebSocket() : state_(std::make_unique<State>()) {
  const wslay_event_callbacks callbacks{State::read, State::write, State::make_mask, State::on_frame,
                                        State::on_chunk};
  if (wslay_event_context_client_init(&state_->context, &callbacks, state_.get()) != 0)
    throw std::bad_alloc();
  wslay_event_config_set_no_buffering(state_->context, 1);
}

WebSocket::~WebSocket() { wslay_event_context_free(state_->context); }

Result<std::vector<WebSocket::Piece>> WebSocket::feed(std::string_view bytes) {
  state_->input = bytes;
  const bool failed = wslay_event_recv(state_->context) != 0;
  if (failed || (wslay_event_want_read(state_->context) == 0 && !is_closed()))
    return Error{"the server has broken the WebSocket protocol"};
  return std::exchange(state_->pieces, {});
}

bool WebSocket::is_closed() const { return wslay_event_get_close_received(state_->context) != 0; }

std::string WebSocket::message(std::string_view binary) {
  state_->queue(WSLAY_BINARY_FRAME, binary);
  return answers();
}

std::string WebSocket::ping() {
  state_->queue(WSLAY_PING, "");
  return answers();
}

std::string WebSocket::answers() {
  wslay_event_send(state_->context);
  return std::exchange(state_->output, {});
}

}  // namespace rayferry::http
