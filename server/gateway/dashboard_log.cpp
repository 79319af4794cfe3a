#include "server/gateway/dashboard_log.h"

#include "adapter/ray/dashboard.h"
#include "base/weakly.h"
#include "http/websocket.h"
#include "server/gateway/protocol.h"

namespace rayferry::server {
namespace {

constexpr std::size_t kMaxRefusalBytes = 4 << 10;

// To find the last lines of a log without holding them, it is read twice. The first read only counts.
class DashboardLog : public std::enable_shared_from_this<DashboardLog> {
 public:
  DashboardLog(http::StreamingClient& worker, std::shared_ptr<http::Responder> reader,
               DashboardLogOptions options)
      : worker_(worker), reader_(std::move(reader)), options_(std::move(options)) {}

  void read() {
    const auto self = shared_from_this();
    http::Request request = options_.request;
    if (options_.follow && !counting_) {
      request.target += "/tail";
      std::ranges::copy(http::WebSocket::upgrade_headers(), std::back_inserter(request.headers));
      socket_.emplace();
    }
    reader_->listen({.on_drained = weakly(self, [](DashboardLog& log) { log.stream_->pause(false); })});
    stream_ =
        worker_.call(std::move(request),
                     {weakly(self, &DashboardLog::on_head),
                      {weakly(self, &DashboardLog::on_data), weakly(self, &DashboardLog::on_end), [] {}},
                      weakly(self, &DashboardLog::fail)});
  }

 private:
  void on_head(const http::Response& head) {
    if (head.status >= 300) return void(refusal_ = head);
    if (socket_ && head.status != 101) return fail("the dashboard has not opened a WebSocket");
    if (socket_ && lines_to_skip_ == 0) begin();
  }

  void on_data(std::string_view bytes) {
    if (refusal_) return void(refusal_->body += bytes.substr(0, kMaxRefusalBytes - refusal_->body.size()));
    if (!socket_) return take(answer_.feed(bytes));
    const auto pieces = socket_->feed(bytes);
    if (!pieces) return fail(pieces.error());
    // The answers to the pings of a peer that does not read must not pile up.
    if (const std::string answers = socket_->answers(); !stream_->is_full()) stream_->write(answers);
    for (const http::WebSocket::Piece& piece : *pieces) take(piece.data);
    if (socket_->is_closed()) finish();
  }

  void on_end() {
    if (refusal_) return options_.on_failure(*refusal_);
    if (socket_) return fail("the dashboard has gone away");
    const Result<std::string> rest = std::exchange(answer_, {}).finish();
    take(rest);
    if (!rest) return;
    if (!std::exchange(counting_, false)) return finish();
    // As for tail(1), the last line needs no newline.
    lines_to_skip_ = std::max<std::int64_t>(newlines_ + (ends_line_ ? 0 : 1) - *options_.tail, 0);
    if (*options_.tail == 0) std::tie(options_.offset, lines_to_skip_) = std::pair(position_, 0);
    position_ = 0;
    read();
  }

  void take(const Result<std::string>& piece) {
    if (!piece) return fail(piece.error());
    std::string_view text = *piece;
    if (counting_) {
      position_ += text.size();
      newlines_ += std::ranges::count(text, '\n');
      if (!text.empty()) ends_line_ = text.ends_with('\n');
      return;
    }
    const auto skip = [&](std::size_t bytes) {
      bytes = std::min(bytes, text.size());
      position_ += bytes;
      text.remove_prefix(bytes);
    };
    if (position_ < options_.offset) skip(options_.offset - position_);
    while (lines_to_skip_ > 0 && !text.empty()) {
      const std::size_t newline = text.find('\n');
      if (newline != text.npos) --lines_to_skip_;
      skip(newline == text.npos ? text.size() : newline + 1);
    }
    if (lines_to_skip_ > 0) return;
    begin();
    reader_->write(text);
    stream_->pause(reader_->is_full());
  }

  void begin() {
    if (std::exchange(begun_, true)) return;
    options_.headers.emplace_back(kOffsetHeader, std::to_string(std::max(position_, options_.offset)));
    reader_->begin(200, options_.headers);
  }

  void finish() {
    begin();
    reader_->end();
  }

  void fail(const std::string& error) { begun_ ? reader_->abort() : options_.on_failure({.error = error}); }

  http::StreamingClient& worker_;
  std::shared_ptr<http::Responder> reader_;
  DashboardLogOptions options_;
  bool counting_ = options_.tail.has_value();
  std::int64_t newlines_ = 0;
  bool ends_line_ = true;
  std::int64_t lines_to_skip_ = 0;
  std::size_t position_ = 0;  // This counts the bytes that have been counted or skipped.
  bool begun_ = false;

  std::optional<http::Response> refusal_;
  adapter::DashboardAnswer answer_;
  std::optional<http::WebSocket> socket_;
  std::unique_ptr<http::Stream> stream_;
};

}  // namespace

Handle relay_dashboard_log(http::StreamingClient& worker, std::shared_ptr<http::Responder> reader,
                           DashboardLogOptions options) {
  const auto log = std::make_shared<DashboardLog>(worker, std::move(reader), std::move(options));
  log->read();
  return Handle([log] {});
}

}  // namespace rayferry::server
