#include "http/http2.h"

#include <array>

#include "base/weakly.h"
#include "http/nghttp2.h"
#include "http/pool.h"

namespace rayferry::http {
namespace {

// A page of a list fits in a stream's window, so a distant server need not wait for us in the middle of one.
constexpr std::uint32_t kStreamWindowBytes = 8 << 20;
constexpr std::int32_t kConnectionWindowBytes = 64 << 20;
constexpr Duration kCheckInterval = 1s;

Http2Connection::Failure failure_of(std::uint32_t code) {
  using enum Http2Connection::Failure;
  // nghttp2 also gives this code to the streams that a GOAWAY has left out.
  if (code == NGHTTP2_REFUSED_STREAM) return kRefused;
  return code == NGHTTP2_HTTP_1_1_REQUIRED ? kHttp1Required : kReset;
}

}  // namespace

struct Http2Connection::Callbacks {
  static Http2Connection& of(void* connection) { return *static_cast<Http2Connection*>(connection); }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name_bytes,
                       std::size_t name_size, const std::uint8_t* value_bytes, std::size_t value_size,
                       std::uint8_t, void* connection) {
    Stream* stream = of(connection).find(frame->hd.stream_id);
    if (stream == nullptr || stream->has_head) return 0;
    stream->head_bytes += name_size + value_size + sizeof(Headers::value_type);
    if (stream->head_bytes > kMaxHeadBytes) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const std::string_view name = as_text(name_bytes, name_size), value = as_text(value_bytes, value_size);
    if (name == ":status") {
      stream->response->status = static_cast<int>(parse_integer(value).value_or(0));
      stream->response->headers.clear();  // These belong to an interim response.
    } else {
      stream->response->headers.emplace_back(name, value);
    }
    return 0;
  }

  static int on_body(nghttp2_session*, std::uint8_t, std::int32_t id, const std::uint8_t* bytes,
                     std::size_t size, void* connection) {
    if (Stream* stream = of(connection).find(id)) stream->response->body += as_text(bytes, size);
    of(connection).touch(id);
    return 0;
  }

  static int on_frame(nghttp2_session*, const nghttp2_frame* frame, void* connection) {
    if (frame->hd.type == NGHTTP2_GOAWAY) of(connection).goaway_code_ = frame->goaway.error_code;
    Stream* stream = of(connection).find(frame->hd.stream_id);
    if (stream == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    stream->has_head = stream->response->status >= 200;
    stream->is_complete = stream->has_head && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    of(connection).touch(frame->hd.stream_id);
    return 0;
  }

  static int on_close(nghttp2_session*, std::int32_t id, std::uint32_t code, void* connection) {
    if (Stream* stream = of(connection).find(id)) stream->closed_with = code;
    of(connection).touch(id);
    return 0;
  }

  static ssize_t read_body(nghttp2_session*, std::int32_t id, std::uint8_t* buffer, std::size_t size,
                           std::uint32_t* flags, nghttp2_data_source*, void* connection) {
    Stream* stream = of(connection).find(id);
    if (stream == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const std::size_t count = stream->unsent.copy(reinterpret_cast<char*>(buffer), size);
    stream->unsent.remove_prefix(count);
    if (stream->unsent.empty()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(count);
  }

  static nghttp2_session* new_session(Http2Connection* connection, std::size_t max_streams) {
    nghttp2_option* options = nullptr;
    nghttp2_option_new(&options);
    nghttp2_option_set_peer_max_concurrent_streams(options, max_streams);
    nghttp2_option_set_max_send_header_block_length(options, kMaxHeadBytes);
    // As in Go, a proxy may leave spaces around a header's value.
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_session* session = nullptr;
    nghttp2_session_client_new2(&session, callback_table<Callbacks>().get(), connection, options);
    nghttp2_option_del(options);
    return session;
  }
};

Http2Connection::Http2Connection(Clock& clock, net::Socket socket, std::size_t max_streams)
    : clock_(clock),
      socket_(std::move(socket)),
      session_(Callbacks::new_session(this, max_streams), nghttp2_session_del),
      liveness_(clock.now()),
      last_used_(clock.now()) {
  socket_.set_owner(*this);
  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindowBytes}}};
  nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, 0, kConnectionWindowBytes);
  advance_soon();
  check_ = clock_.after(kCheckInterval, [this] { check_liveness(); });
}

bool Http2Connection::has_room() const {
  return is_open() && streams_.size() < max_streams() && !is_retired_ &&
         nghttp2_session_check_request_allowed(session_.get()) != 0;
}

std::size_t Http2Connection::max_streams() const {
  return nghttp2_session_get_remote_settings(session_.get(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

Handle Http2Connection::send(const Request& request, const std::string& path, const Headers& headers,
                             Message& response, Receiver& receiver) {
  std::vector<nghttp2_nv> fields{header_field(":method", request.method), header_field(":scheme", "https"),
                                 header_field(":path", path)};
  for (const auto& [name, value] : headers)
    fields.push_back(header_field(name == "Host" ? std::string_view(":authority") : name, value));
  const nghttp2_data_provider body{.read_callback = Callbacks::read_body};
  const std::int32_t id = nghttp2_submit_request(session_.get(), nullptr, fields.data(), fields.size(),
                                                 request.body.empty() ? nullptr : &body, nullptr);
  streams_.emplace(id, Stream{&receiver, &response, request.body});
  liveness_.requested(clock_.now());
  advance_soon();
  return Handle(weakly(shared_from_this(), [id](Http2Connection& self) { self.cancel(id); }));
}

Http2Connection::Stream* Http2Connection::find(std::int32_t id) {
  const auto stream = streams_.find(id);
  return stream == streams_.end() ? nullptr : &stream->second;
}

void Http2Connection::touch(std::int32_t id) {
  if (touched_.empty() || touched_.back() != id) touched_.push_back(id);
}

// A request that nghttp2 has not written yet is never written after this.
void Http2Connection::cancel(std::int32_t id) {
  const auto stream = streams_.extract(id);
  last_used_ = clock_.now();
  if (!stream || stream.mapped().closed_with) return;
  nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
  advance_soon();
}

void Http2Connection::on_data(std::string_view bytes) {
  liveness_.heard(clock_.now());
  const ssize_t outcome = nghttp2_session_mem_recv(session_.get(), as_bytes(bytes), bytes.size());
  outcome < 0 ? close("the server's answer is not valid HTTP/2") : advance();
}

void Http2Connection::on_closed(const std::string& error) {
  if (goaway_code_ != 0)
    return close(std::string("the server ended the connection with ") + nghttp2_http2_strerror(goaway_code_));
  close(error.empty() ? "the server closed the connection" : "the connection was lost: " + error);
}

// The requests of one turn of the loop go out together.
void Http2Connection::advance_soon() {
  if (!advancing_) advancing_ = clock_.after(0s, [this] { advance(); });
}

void Http2Connection::advance() {
  const auto self = shared_from_this();
  deliver();
  advancing_.reset();
  if (!is_open()) return;
  flush();
  deliver();
  if (nghttp2_session_want_read(session_.get()) == 0) on_closed("");
}

void Http2Connection::flush() {
  while (socket_.unsent() == 0) {
    const std::string frames = next_frames(*session_);
    if (frames.empty()) break;
    socket_.write(frames);
  }
  if (socket_.unsent() > 0) return;
  // nghttp2 queues requests beyond the server's limit until a stream ends. A watch may not end for minutes,
  // so those requests move to another connection.
  refuse_unsent();
}

void Http2Connection::refuse_unsent() {
  for (auto next = streams_.rbegin(); next != streams_.rend(); ++next) {
    auto& [id, stream] = *next;
    if (stream.closed_with || nghttp2_session_find_stream(session_.get(), id) != nullptr) break;
    nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
    stream.closed_with = NGHTTP2_REFUSED_STREAM;
    touch(id);
  }
}

void Http2Connection::deliver() {
  for (const std::int32_t id : std::exchange(touched_, {})) {
    if (const Stream* stream = find(id); stream != nullptr && stream->has_head)
      stream->receiver->on_response(stream->is_complete);
    const Stream* stream = find(id);
    if (stream == nullptr || !stream->closed_with) continue;
    const std::uint32_t code = *stream->closed_with;
    stream->receiver->on_stream_failure(stream->has_head ? Failure::kReset : failure_of(code),
                                        std::string("the stream was reset: ") + nghttp2_http2_strerror(code));
  }
}

void Http2Connection::check_liveness() {
  const Instant now = clock_.now();
  if (streams_.empty() && (is_retired_ || now >= last_used_ + Pool::kIdleTimeout)) return close("");
  // If this process was stopped for a while, the answer may be waiting for it.
  if (liveness_.is_dead(now) && socket_.is_quiet()) return on_closed("the server has not answered a ping");
  check_ = clock_.after(kCheckInterval, [this] { check_liveness(); });
  if (!liveness_.needs_ping(now)) return;
  nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr);
  liveness_.pinged(now);
  advance_soon();
}

void Http2Connection::close(const std::string& error) {
  const auto self = shared_from_this();
  socket_ = {};
  check_ = {};
  refuse_unsent();
  deliver();
  while (!streams_.empty())
    streams_.extract(streams_.begin()).mapped().receiver->on_stream_failure(Failure::kLost, error);
}

}  // namespace rayferry::http
