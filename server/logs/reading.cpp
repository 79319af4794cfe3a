#include "server/logs/reading.h"

#include "adapter/ray/job.h"
#include "base/text.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/model/record.h"
#include "dispatcher/model/retention.h"
#include "kube/client/wire.h"
#include "server/logs/relay.h"
#include "server/logs/search.h"
#include "server/logs/tail.h"

namespace rayferry::server {
namespace {

constexpr std::size_t kMaxDashboardMiB = 128;
// For this long after a job's end, its tail may still be on its way to the copy.
constexpr Duration kTimeToSaveTail = 10s;
// A reader who has been given the saved output gets this cursor.
constexpr const char* kLastCursor = "end";

// A Reading is owned by the callbacks of its one request under way. So it goes when it has answered or the
// reader has left. It also goes, which closes the connection, when new credentials replace the worker's
// client.
class Reading : public std::enable_shared_from_this<Reading> {
 public:
  explicit Reading(LogRequest log) : log_(std::move(log)) {}

  void start(Json user) {
    log_.responder->on_abandoned([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->request_ = {};
    });
    user.set("resourceAttributes", Json::object({{"verb", "get"},
                                                 {"group", kLogApi.group},
                                                 {"version", kLogApi.version},
                                                 {"resource", log_.kind.plural},
                                                 {"subresource", "log"},
                                                 {"namespace", log_.key.ns},
                                                 {"name", log_.key.name}}));
    ask(kube::create(kube::kAccessReviews, Json().set("spec", user)), &Reading::on_review);
  }

 private:
  void on_review(const kube::Reply& reply) {
    if (!reply.ok()) return log_.refuse(503, "rayferry cannot check your permission: " + reply.error);
    if (!reply.body["status"]["allowed"].boolean()) {
      return log_.refuse(403, fmt::format("user {} cannot get {}/log in {} in the namespace {}",
                                          in_quotes(reply.body["spec"]["user"].str()), log_.kind.plural,
                                          kLogApi.group, in_quotes(log_.key.ns)));
    }
    // The cache may not yet have a job that was created a moment ago.
    ask(kube::get(log_.kind, log_.key), &Reading::on_job);
  }

  void on_job(const kube::Reply& reply) {
    if (reply.absent())
      return log_.refuse(404, "there is no " + log_.title() + " in the namespace " + log_.key.ns);
    if (!reply.ok()) return log_.refuse(503, "rayferry cannot read " + log_.title() + ": " + reply.error);
    const Json& job = job_ = reply.body;
    const adapter::Kind& kind = *adapter::find_kind(adapter::built_in_kinds(), log_.kind.kind);
    if (!kind.is_managed(job)) {
      return log_.refuse(
          400, log_.title() + " is not dispatched, so its pods are on the manager; use kubectl logs");
    }
    if (!log_.fleet.ready()) return log_.refuse(kTooEarly, "rayferry is still starting");
    over_ = kind.is_over(job);
    if (over_ && log_.after == kLastCursor) return nothing_new();
    const dispatcher::Observed observed = log_.fleet.observe({log_.kind.kind, log_.key});
    options_ = observed.options;
    const auto attempt = dispatcher::attempt_of(job);
    // The cache may still hold the Workload of an earlier job of that name.
    if (!attempt && !over_ && kube::uid(observed.job) == kube::uid(job) &&
        observed.workload.is_deactivated()) {
      return log_.refuse(
          409, log_.title() + " was rejected or deactivated, and will not start; see 'rayferry explain'");
    }
    if (!attempt) return missing("has no worker yet", "ended without a worker");
    log_.worker = attempt->cluster;
    if (!log_.can_reach_worker()) return log_.refuse_unreachable();

    const dispatcher::Copy* copy = current_copy(job, observed.copies);
    if (copy != nullptr) return read_copy(copy->object);
    const dispatcher::Cluster& worker = *observed.cluster(log_.worker);
    // A copy that is kept for long is in no cache.
    if (over_) return ask(kube::get(log_.kind, dispatcher::job_copy_key(job, worker)), &Reading::on_copy);
    if (attempt->adopted) {
      return log_.refuse(400, fmt::format("{} was not started by rayferry, so its output is only on {}",
                                          log_.title(), log_.worker));
    }
    const dispatcher::InformerStatus* informer = worker.informer(log_.kind.kind);
    if (informer != nullptr && !informer->synced) {
      return log_.refuse(
          kTooEarly, fmt::format("rayferry cannot see the jobs on {} yet. {}", log_.worker, informer->error));
    }
    log_.refuse(kTooEarly, log_.title() + " is on its way to " + log_.worker);
  }

  void on_copy(const kube::Reply& reply) {
    if (!reply.ok() && reply.code != 404) return log_.fail(reply.error);
    const bool ours = dispatcher::is_ours(reply.body, *options_, log_.fleet.manager());
    if (ours && is_annotated_for(job_, reply.body)) return read_copy(reply.body);
    if (!log_.after.empty()) return nothing_new();
    send_remains(
        {}, fmt::format("has ended, and its copy on {} has gone with its output; the copy was to be "
                        "kept for {}, which the annotation {} changes",
                        log_.worker, format_duration(keep_time(job_, *options_)), dispatcher::kKeepFinished));
  }

  void read_copy(const Json& copy) {
    copy_ = copy;
    const auto source = adapter::log_source(copy_);
    if (!source) return log_.refuse(400, source.error());
    source_ = *source;
    if (const auto [run, position] = cut(log_.after, "/"); run == source_.run) seen_ = position;
    if (!source_.started()) return missing("is starting on " + log_.worker, "ended before it had output");
    const auto self = shared_from_this();
    request_ = search_output(log_.api(), log_.worker, copy_, source_,
                             {.on_pod = std::bind_front(&Reading::on_pod, self),
                              .on_text = std::bind_front(&Reading::on_dashboard_text, self),
                              .on_text_end = std::bind_front(&Reading::on_dashboard_end, self),
                              .on_missing = std::bind_front(&Reading::no_output, self),
                              .on_failure = std::bind_front(&Reading::output_failed, self)});
  }

  void on_dashboard_text(std::string_view piece) {
    dashboard_text_ += piece;
    if (dashboard_text_.size() <= kMaxDashboardMiB << 20) return;
    output_failed(fmt::format("it is larger than {} MiB", kMaxDashboardMiB));
    request_ = {};
  }

  void on_dashboard_end() {
    const std::string position = std::to_string(dashboard_text_.size());
    if (position == seen_) return nothing_new();
    const std::string fresh =
        dashboard_text_.substr(seen_bytes() <= dashboard_text_.size() ? seen_bytes() : 0);
    log_.responder->send(
        {200, headers(position), std::string(log_.tail ? last_lines(fresh, *log_.tail) : fresh)});
  }

  void output_failed(const std::string& error) {
    if (over_ && saved_tail(copy_, source_.run)) return no_output(error);
    log_.fail(error);
  }

  // Neither a pod nor a dashboard has the output.
  void no_output(const std::string& so_far) {
    if (!over_) return log_.refuse(kTooEarly, log_.title() + " " + so_far);
    const auto tail = saved_tail(copy_, source_.run);
    if (!seen_.empty()) return send_unseen(tail);
    if (!source_.goes_with_cluster)
      return send_remains({}, "has ended, and has no pod left on " + log_.worker);
    const bool dropped = tail_was_dropped(copy_);
    const bool just_ended =
        std::chrono::abs(log_.api().clock().wall() - adapter::end_time(copy_)) < kTimeToSaveTail;
    if (!tail && !dropped && just_ended && keep_time(job_, *options_) > 0s)
      return log_.refuse(kTooEarly, log_.title() + " has ended, and its output is being saved");
    send_remains(tail,
                 fmt::format("has ended, and its output has gone with its Ray cluster on {}; {}", log_.worker,
                             dropped ? "its saved tail was dropped to make room for those of later jobs"
                                     : "none of it was saved in time"));
  }

  // A follower has had everything from a pod's stream, but a dashboard is asked only now and then.
  void send_unseen(const std::optional<LogTail>& tail) {
    if (!tail || source_.dashboard.empty() || tail->size <= seen_bytes()) return nothing_new();
    const std::size_t unseen = tail->size - seen_bytes();
    if (unseen > tail->text.size()) return send_remains(tail, "");
    send_last(tail->text.substr(tail->text.size() - unseen));
  }

  void send_remains(const std::optional<LogTail>& tail, const std::string& otherwise) {
    const std::string_view lines = adapter::lines_in_status(job_);
    if (!tail && lines.empty()) return log_.refuse(kGone, log_.title() + " " + otherwise);
    send_last(show_tail(tail, lines, log_.tail));
  }

  void send_last(std::string text) { log_.responder->send({200, log_headers(kLastCursor), std::move(text)}); }

  void on_pod(const Json& pod) {
    const std::string container = container_to_read(pod, source_);
    const std::string position = position_of(pod, container);
    if (position <= seen_) return nothing_new();
    relay_pod_log(log_, pod, container, headers(position),
                  std::bind_front(&Reading::on_log_refused, shared_from_this()));
  }

  void on_log_refused(const kube::Reply& reply) {
    // The container is yet to start, or has gone since the pods were listed.
    if (reply.code != 400 && reply.code != 404) return output_failed(reply.error);
    if (over_ && source_.goes_with_cluster) return no_output(reply.error);
    missing(fmt::format("has no log on {} yet: {}", log_.worker, reply.error),
            fmt::format("has ended, and has no log on {}: {}", log_.worker, reply.error));
  }

  void ask(kube::Request request, void (Reading::*next)(const kube::Reply&)) {
    request.timeout = kWorkerTimeout;
    request_ = log_.api().send(std::move(request), std::bind_front(next, shared_from_this()));
  }

  std::size_t seen_bytes() const { return static_cast<std::size_t>(parse_integer(seen_).value_or(0)); }

  http::Headers headers(const std::string& position) const {
    return log_headers(source_.run + "/" + position);
  }

  void missing(const std::string& so_far, const std::string& for_good) {
    log_.refuse(over_ ? kGone : kTooEarly, log_.title() + " " + (over_ ? for_good : so_far));
  }

  void nothing_new() {
    if (over_) return log_.refuse(kGone, log_.title() + " has ended");
    log_.responder->send({200, headers(seen_)});
  }

  LogRequest log_;
  const dispatcher::Options* options_ = nullptr;
  Json job_;
  bool over_ = false;

  Json copy_;
  adapter::LogSource source_;
  std::string seen_;  // The reader's cursor names this position in the current run.
  std::string dashboard_text_;
  Handle request_;
};

}  // namespace

void read_log(LogRequest log, const Json& user) { std::make_shared<Reading>(std::move(log))->start(user); }

}  // namespace rayferry::server
