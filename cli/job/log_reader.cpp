#include "cli/job/log_reader.h"

#include <unistd.h>

#include <iostream>

#include "cli/job/log_resume.h"
#include "cli/support/terminal_text.h"
#include "kube/client/wire.h"

namespace rayferry::cli {
namespace {

// This is longer than the gateway waits for a worker, so that the gateway's reason comes through.
constexpr Duration kAnswerTime = 60s;
// A replica of rayferry or a kubelet has usually restarted within this time.
constexpr Duration kTimeToRecover = 2min;

class LogReader {
 public:
  LogReader(Session& session, server::Route route, const LogOptions& options)
      : session_(session), route_(std::move(route)), options_(options) {}

  Result<> run() {
    std::optional<Result<>> result;
    while (!(result = judge(read())))
      session_.sleep(backoff(std::exchange(idle_reads_, idle_reads_ + 1), 125ms, 2s));
    std::cout << terminal_.finish() << std::flush;
    return *result;
  }

 private:
  Query query() const {
    Query query{{"follow", options_.follow && !probing_ ? "true" : "false"}, {"timestamps", "true"}};
    if (!options_.pod.empty()) query.emplace_back("pod", options_.pod);
    if (!options_.container.empty()) query.emplace_back("container", options_.container);
    if (tail_) query.emplace_back("tailLines", std::to_string(probing_ ? 1 : *tail_));
    if (!cursor_.empty()) query.emplace_back("after", cursor_);
    if (!resume_) return query;
    query.emplace_back("resume", "true");
    if (offset_) query.emplace_back("offset", std::to_string(*offset_));
    if (const auto since = lines_.since()) query.emplace_back("sinceTime", format_time(*since));
    return query;
  }

  // Prints one answer, and returns its status. That is 200 only if the answer was a text that has ended
  // cleanly.
  kube::Reply read() {
    route_.query = encode_query(query());
    http::Response response;
    bool ended = false;
    const auto on_head = [&](const http::Response& head) {
      response.status = head.status;
      if (head.status == 200) begin(head.headers);
    };
    const auto on_data = [&](std::string_view piece) {
      response.status == 200 ? print(piece) : void(response.body += piece);
    };
    const auto on_broken = [&](const std::string& error) {
      response.error = error;
      ended = true;
    };
    const auto stream =
        session_.streams().call({.target = route_.target(), .timeout = kAnswerTime},
                                {on_head, {on_data, [&] { ended = true; }, [] {}}, on_broken});
    session_.loop().run_until([&] { return ended || !std::cout; });
    if (response.status != 200) return kube::to_reply({}, response);
    last_contact_ = session_.loop().now();
    if (offset_ || lines_.since()) probing_ = false;
    broke_off_ = !response.error.empty();
    return broke_off_ ? kube::Reply{.error = "the output broke off: " + response.error} : kube::Reply{200};
  }

  void begin(const http::Headers& headers) {
    const std::string cursor = http::header(headers, server::kCursorHeader);
    if (cursor != cursor_) {
      std::cout << terminal_.finish() << std::flush;
      if (!cursor_.empty() && contains(cursor, "/") && cut(cursor, "/").first != cut(cursor_, "/").first)
        std::cerr << "[rayferry: a new attempt has begun on "
                  << printable(http::header(headers, server::kWorkerHeader)) << "]\n";
      lines_ = {};
    }
    lines_.restart();
    cursor_ = cursor;
    offset_ = parse_integer(http::header(headers, server::kOffsetHeader));
    complete_ = http::header(headers, server::kCompleteHeader) != "false";
    resume_ = true;
    // If this read broke off, a second tail would leave out what has been written in between.
    if (offset_ || !probing_) tail_.reset();
  }

  void print(std::string_view piece) {
    tail_.reset();
    const std::string text = offset_ ? std::string(piece) : lines_.feed(piece);
    if (!text.empty()) idle_reads_ = 0;
    if (offset_) *offset_ += std::ssize(piece);
    if (!probing_) std::cout << (on_terminal_ ? terminal_.feed(text) : text) << std::flush;
  }

  // Returns the result, or nothing if there is more to read.
  std::optional<Result<>> judge(const kube::Reply& reply) {
    if (!std::cout) return Error{"standard output is closed"};
    if (reply.ok()) {
      tail_.reset();
      resume_ = !complete_;
      probing_ = false;
      return options_.follow ? std::nullopt : std::optional(Result<>());
    }
    if (reply.code == server::kGone && !cursor_.empty()) {
      if (broke_off_) std::cerr << "[rayferry: the rest of the output has gone]\n";
      return Result<>();
    }
    const Json& reason = reply.body["reason"];
    // All that such a job prints is new.
    if (reason == server::kNotStarted && options_.follow) {
      tail_.reset();
      probing_ = false;
    }
    if (reply.code == server::kTooEarly || reply.code == 429 ||
        (reason == server::kWorkerUnreachable && options_.outwaits_worker)) {
      last_contact_ = session_.loop().now();
    } else if (!may_recover(reply)) {
      return Error{with_advice(reply, route_)};
    }
    waiting_.say(reply.error);
    return std::nullopt;
  }

  // A first request that fails is not repeated, because then something is more likely to be wrong for good.
  bool may_recover(const kube::Reply& reply) const {
    if (!last_contact_ || session_.loop().now() > *last_contact_ + kTimeToRecover) return false;
    return is_from_gateway(reply) ? reply.code == 503 || reply.body["reason"] == server::kWorkerFailed
                                  : reply.code != 403;
  }

  Session& session_;
  server::Route route_;
  const LogOptions& options_;
  const bool on_terminal_ = isatty(STDOUT_FILENO) == 1;
  TerminalText terminal_;
  WaitingNote waiting_;

  std::optional<std::int64_t> tail_ = options_.tail;
  // A follower who wants no old line first reads the last one in silence, which tells where the new ones
  // begin.
  bool probing_ = options_.follow && tail_ == 0;
  std::string cursor_;
  bool complete_ = false;
  bool resume_ = false;
  bool broke_off_ = false;
  // The place in a text is an offset, or else follows from the timestamps of its lines.
  std::optional<std::int64_t> offset_;
  LogResume lines_;
  std::optional<Instant> last_contact_;
  int idle_reads_ = 0;
};

}  // namespace

Result<> print_log(Session& session, server::Route route, const LogOptions& options) {
  return LogReader(session, std::move(route), options).run();
}

}  // namespace rayferry::cli
