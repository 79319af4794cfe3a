#include "adapter/ray/job.h"
#include "dispatcher/model/retention.h"
#include "http/relay.h"
#include "kube/client/wire.h"
#include "server/gateway/dashboard_log.h"
#include "server/gateway/job_request.h"
#include "server/logs/search.h"
#include "server/logs/source.h"
#include "server/logs/tail.h"

namespace rayferry::server {
namespace {

// For this long after a job's end, its tail may still be on its way to the copy.
constexpr Duration kTimeToSaveTail = 10s;
// A reader who has been given the saved output gets this cursor.
constexpr const char* kLastCursor = "end";

// Finds a job's output in a pod, at Ray's dashboard or in a saved tail, and sends what the reader has not
// had.
class LogRequest final : public JobRequest {
 public:
  using JobRequest::JobRequest;

 private:
  std::string activity() const override { return "read the output of"; }

  bool is_set(const std::string& name) const {
    return route.parameter(name) == "true" || route.parameter(name) == "1";
  }

  void serve() override {
    if (const std::string lines = route.parameter("tailLines"); !lines.empty() && tail_.value_or(-1) < 0)
      return refuse(*responder, 400, "tailLines: " + in_quotes(lines) + " is not a number of lines");
    if (over_ && after_ == kLastCursor) return nothing_new();
    if (!copy_) return without_copy();
    const auto source = adapter::log_source(kind, copy_);
    if (!source) return refuse(*responder, 400, source.error());
    source_ = *source;
    if (!route.parameter("pod").empty()) source_ = {.run = short_hash(kube::uid(copy_))};
    if (const std::string container = route.parameter("container"); !container.empty()) {
      if (!source_.dashboard.empty())
        return refuse(*responder, 400,
                      "no pod has the output of " + title() + ", so name one along with the container");
      source_.goes_with_cluster = source_.goes_with_cluster && container == source_.container;
      source_.container = container;
    }
    if (const auto [run, position] = cut(after_, "/"); run == source_.run) seen_ = position;
    if (!source_.started()) return missing("is starting on " + worker_, "ended before it had output");
    if (source_.dashboard.empty()) {
      pending_ = list_pods(link_->api, copy_, source_.pod_labels,
                           {then(&LogRequest::on_pods), then(&LogRequest::on_failure)});
    } else if (seen_.empty() || resume_) {
      pending_ = find_dashboard(
          link_->api, worker_, {route.key.ns, source_.ray_cluster},
          {then(&LogRequest::on_dashboard), then(&LogRequest::no_output), then(&LogRequest::on_failure)});
    } else {
      nothing_new();
    }
  }

  void on_pods(const std::vector<Json>& pods) {
    const auto position = [&](const Json& pod) { return position_of(pod, container_to_read(pod, source_)); };
    const auto same = resume_ ? std::ranges::find(pods, seen_, position) : pods.end();
    const std::string name = route.parameter("pod");
    // A follower of one pod is done once that has gone.
    if (!name.empty() && !after_.empty() && name != "head" && std::ranges::count(pods, name, kube::name) == 0)
      return gone("no longer has that pod");
    const Json pod = same != pods.end() ? *same : name.empty() ? pod_to_read(pods, copy_) : named_pod(pods);
    if (!pod) return no_output("is waiting for its pod on " + worker_);
    if (same == pods.end() && position(pod) <= seen_) return nothing_new();
    const std::string container = container_to_read(pod, source_);
    if (const auto names = container_names(pod); std::ranges::count(names, container) == 0) {
      return refuse(*responder, 404,
                    fmt::format("the pod {} has no container {}; it has {}", kube::name(pod),
                                in_quotes(container), join(names, ", ")));
    }

    kube::Request read = log_request(kube::key(pod), container);
    read.timeout = kWorkerTimeout;
    read.query.emplace_back("follow", follow_ ? "true" : "false");
    if (is_set("timestamps")) read.query.emplace_back("timestamps", "true");
    if (const auto since = parse_time(route.parameter("sinceTime")); since && same != pods.end()) {
      read.query.emplace_back("sinceTime", format_time(*since));
    } else if (tail_) {
      read.query.emplace_back("tailLines", std::to_string(*tail_));
    }
    const auto wire = kube::to_http(read, "");
    if (!wire) return fail({400, {}, wire.error()});
    pending_ = http::relay(*link_->client, *wire, responder,
                           {headers(source_.run + "/" + position(pod), !is_running(pod, container)),
                            then(&LogRequest::on_log_refused)});
  }

  void on_log_refused(const http::Response& response) {
    const kube::Reply reply = kube::to_reply({}, response);
    // The container is yet to start, or has gone since the pods were listed.
    if (reply.code != 400 && reply.code != 404) return on_failure(reply);
    if (over_ && source_.goes_with_cluster) return no_output(reply.error);
    missing(fmt::format("has no log on {} yet: {}", worker_, reply.error),
            fmt::format("has ended, and has no log on {}: {}", worker_, reply.error));
  }

  void on_dashboard(const Dashboard& dashboard) {
    const bool has_ended = over_ || adapter::program_has_ended(copy_);
    pending_ = relay_dashboard_log(
        *link_->client, responder,
        {.request = {.target = source_.dashboard, .headers = dashboard.token, .timeout = kWorkerTimeout},
         .follow = follow_ && !has_ended,
         .tail = tail_,
         .offset = offset(),
         .headers = headers(source_.run + "/dashboard", has_ended),
         .on_failure = then(&LogRequest::on_dashboard_refused)});
  }

  void on_dashboard_refused(const http::Response& response) {
    const kube::Reply reply = kube::to_reply({}, response);
    // There is no such service or job, or no pod behind the service.
    if (reply.code != 404 && reply.code != 503) return on_failure(reply);
    no_output(fmt::format("is not yet known to Ray's dashboard on {}: {}", worker_, reply.error));
  }

  void on_failure(const kube::Reply& reply) {
    over_&& saved_tail(copy_, source_.run) ? no_output(reply.error) : fail(reply);
  }

  // Neither a pod nor a dashboard has the output.
  void no_output(const std::string& so_far) {
    if (!over_) return not_yet(so_far);
    const auto tail = source_.goes_with_cluster ? saved_tail(copy_, source_.run) : std::nullopt;
    if (!seen_.empty()) return send_unseen(tail);
    if (!source_.goes_with_cluster) return send_remains({}, "has ended, and has no pod left on " + worker_);
    const bool dropped = tail_was_dropped(copy_);
    const bool just_ended =
        std::chrono::abs(clusters.loop.wall() - adapter::end_time(copy_)) < kTimeToSaveTail;
    if (!tail && !dropped && just_ended && keep_time(job_, clusters.options) > 0s)
      return refuse(*responder, kTooEarly, title() + " has ended, and its output is being saved");
    send_remains(tail,
                 fmt::format("has ended, and its output has gone with its Ray cluster on {}; {}", worker_,
                             dropped ? "its saved tail was dropped to make room for those of later jobs"
                                     : "none of it was saved in time"));
  }

  void without_copy() {
    if (!after_.empty()) return nothing_new();
    send_remains({}, fmt::format("has ended, and its copy on {} has gone with its output; the copy was to be "
                                 "kept for {}, which the annotation {} changes",
                                 worker_, format_duration(keep_time(job_, clusters.options)),
                                 dispatcher::kKeepFinished));
  }

  // Only the output at a dashboard has offsets, by which the reader's place in the tail can be found.
  void send_unseen(const std::optional<LogTail>& tail) {
    if (!tail || source_.dashboard.empty() || tail->size <= offset()) return nothing_new();
    const std::size_t unseen = tail->size - offset();
    if (unseen > tail->text.size()) return send_remains(tail, "");
    send_last(tail->text.substr(tail->text.size() - unseen));
  }

  void send_remains(const std::optional<LogTail>& tail, const std::string& otherwise) {
    const std::string_view lines = route.parameter("pod").empty() ? adapter::lines_in_status(job_) : "";
    !tail&& lines.empty() ? gone(otherwise) : send_last(show_tail(tail, lines, tail_));
  }

  void send_last(std::string text) {
    http::Headers head = headers(kLastCursor, true);
    head.emplace_back(kOffsetHeader, "0");
    responder->send({200, std::move(head), std::move(text)});
  }

  void nothing_new() {
    over_ ? gone("has ended") : responder->send({200, headers(source_.run + "/" + seen_, true)});
  }

  std::size_t offset() const {
    const std::int64_t given = seen_.empty() ? 0 : parse_integer(route.parameter("offset")).value_or(0);
    return static_cast<std::size_t>(std::max<std::int64_t>(given, 0));
  }

  http::Headers headers(const std::string& cursor, bool complete) const {
    return {{"Content-Type", "text/plain; charset=utf-8"},
            {"X-Content-Type-Options", "nosniff"},
            {kCursorHeader, cursor},
            {kCompleteHeader, complete ? "true" : "false"},
            {kWorkerHeader, worker_}};
  }

  const bool follow_ = is_set("follow");
  const bool resume_ = is_set("resume");
  const std::optional<std::int64_t> tail_ = parse_integer(route.parameter("tailLines"));
  const std::string after_ = route.parameter("after");
  adapter::LogSource source_;
  std::string seen_;  // The reader's cursor names this position in the current run.
};

}  // namespace

std::shared_ptr<JobRequest> make_log_request(Incoming incoming) {
  return std::make_shared<LogRequest>(std::move(incoming));
}

}  // namespace rayferry::server
