#include "cli/job/remote_command.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <iostream>

#include "http/websocket.h"
#include "kube/client/wire.h"

namespace rayferry::cli {
namespace {

// In Kubernetes' protocol the first byte of each message names one of these. Only version 5 has the last.
enum Channel : char { kInput, kOutput, kErrors, kStatus, kSize, kEndOf = '\xff' };
constexpr const char* kVersion5 = "v5.channel.k8s.io";
constexpr const char* kProtocols = "v5.channel.k8s.io, v4.channel.k8s.io";
constexpr std::size_t kMaxStatusBytes = 64 << 10;
// Load balancers close a connection that has been idle for a minute.
constexpr Duration kPingInterval = 20s;

// Passes each key on as it is pressed, until the handle goes.
Handle make_terminal_raw() {
  termios before{};
  if (tcgetattr(STDIN_FILENO, &before) != 0) return {};
  termios raw = before;
  cfmakeraw(&raw);
  tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  return Handle([before] { tcsetattr(STDIN_FILENO, TCSADRAIN, &before); });
}

Result<int> exit_status_in(const std::string& text) {
  const Json status = Json::parse(text).value_or(Json());
  if (status["status"] == "Success") return 0;
  const auto code = parse_integer(status["details"]["causes"].find("reason", "ExitCode")["message"].str());
  if (code > 0 && code < 256) return static_cast<int>(*code);
  return Error{status ? status["message"].str() : "the connection ended before the command did"};
}

class Remote {
 public:
  Remote(Session& session, const RemoteCommand& command) : session_(session), command_(command) {}

  // There is no result if the replica that answered is not ready yet, in which case nothing has run.
  std::optional<Result<int>> run(const server::Route& route) {
    const auto end = [this] { ended_ = true; };
    const auto on_broken = [this](const std::string& error) {
      answer_.error = error;
      ended_ = true;
    };
    stream_ = session_.streams().call(
        {.target = route.target(), .headers = http::WebSocket::upgrade_headers(kProtocols), .timeout = 1min},
        {std::bind_front(&Remote::on_head, this),
         {std::bind_front(&Remote::on_data, this), end, [this] { read_input(); }},
         on_broken});
    const Handle signals = session_.loop().on_stop_signal(end);
    session_.loop().run_until([this] { return ended_ || !std::cout; });
    if (is_open()) return exit_status_in(status_);
    const kube::Reply refusal = kube::to_reply({}, answer_);
    if (refusal.code == server::kTooEarly && refusal.body["reason"] != server::kNotStarted)
      return std::nullopt;
    return Result<int>(Error{with_advice(refusal, route)});
  }

 private:
  bool is_open() const { return answer_.status == 101; }
  void send(Channel channel, std::string_view data) {
    stream_->write(socket_.message(std::string(1, channel).append(data)));
  }

  void on_head(const http::Response& head) {
    answer_ = head;
    if (!is_open()) return;
    if (command_.has_terminal) {
      raw_terminal_ = make_terminal_raw();
      resizes_ = session_.loop().on_signal({SIGWINCH}, [this] { send_size(); });
      send_size();
    }
    awaits_input_ = command_.passes_input;
    read_input();
    ping_later();
  }

  void on_data(std::string_view bytes) {
    if (!is_open()) return void(answer_.body += bytes);
    const auto pieces = socket_.feed(bytes);
    ended_ = ended_ || !pieces || socket_.is_closed();
    if (!pieces) return;
    stream_->write(socket_.answers());
    for (const auto& [begins_message, data] : *pieces) {
      if (begins_message) channel_ = data.front();
      const std::string_view payload = std::string_view(data).substr(begins_message ? 1 : 0);
      if (channel_ == kOutput) std::cout << payload << std::flush;
      if (channel_ == kErrors) std::cerr << payload;
      if (channel_ == kStatus && status_.size() < kMaxStatusBytes) status_ += payload;
    }
  }

  // Standard input may be a file, on which the loop cannot wait. So each piece is read on a thread.
  void read_input() {
    if (!awaits_input_ || stream_->is_full()) return;
    awaits_input_ = false;
    const auto piece = std::make_shared<std::string>(32 << 10, '\0');
    const auto read_piece = [piece] {
      ssize_t size = 0;
      while ((size = read(STDIN_FILENO, piece->data(), piece->size())) < 0 && errno == EINTR) continue;
      piece->resize(std::max<ssize_t>(size, 0));
    };
    input_ = session_.loop().off_loop(read_piece, [this, piece] {
      awaits_input_ = !piece->empty();
      if (awaits_input_) send(kInput, *piece);
      if (!awaits_input_ && http::header(answer_.headers, "Sec-WebSocket-Protocol") == kVersion5)
        send(kEndOf, std::string(1, kInput));
      read_input();
    });
  }

  void send_size() {
    winsize size{};
    if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
      send(kSize, Json::object({{"Width", size.ws_col}, {"Height", size.ws_row}}).dump());
  }

  void ping_later() {
    ping_ = session_.loop().after(kPingInterval, [this] {
      stream_->write(socket_.ping());
      ping_later();
    });
  }

  Session& session_;
  const RemoteCommand& command_;
  http::Response answer_;
  http::WebSocket socket_;
  std::unique_ptr<http::Stream> stream_;
  char channel_ = kInput;
  std::string status_;
  bool awaits_input_ = false;  // More input may come, and no thread is reading it.
  bool ended_ = false;
  Handle raw_terminal_, resizes_, input_, ping_;
};

}  // namespace

Result<int> run_remotely(Session& session, server::Route route, const RemoteCommand& command) {
  // A terminal shows errors along with the output.
  Query query{{"stdout", "true"}, {command.has_terminal ? "tty" : "stderr", "true"}};
  if (command.passes_input) query.emplace_back("stdin", "true");
  if (!command.pod.empty()) query.emplace_back("pod", command.pod);
  if (!command.container.empty()) query.emplace_back("container", command.container);
  for (const std::string& word : command.words) query.emplace_back("command", word);
  route.query = encode_query(query);
  WaitingNote waiting;
  for (int tries = 0;; session.sleep(backoff(tries++, 250ms, 2s))) {
    if (const auto result = Remote(session, command).run(route)) return *result;
    waiting.say("rayferry is connecting to the job's worker");
  }
}

}  // namespace rayferry::cli
