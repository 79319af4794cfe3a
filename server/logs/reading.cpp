#include "server/logs/reading.h"

#include <fmt/core.h>

#include "base/lines.h"
#include "cli/membership/permissions.h"
#include "dispatcher/model/attempt.h"
#include "dispatcher/model/copies.h"
#include "dispatcher/model/retention.h"
#include "kube/client/wire.h"
#include "kueue/workload.h"
#include "server/logs/protocol.h"
#include "server/logs/resume.h"
#include "server/logs/search.h"
#include "server/logs/tail.h"

namespace rayferry::cli {
namespace {

constexpr Duration kLongestStream = 24h * 365;
constexpr Duration kKubeletRestartTime = 1min;
constexpr Duration kResumePause = 500ms;
constexpr std::size_t kMostDashboardMiB = 128;
// For so long after a job's end, a tail that is not on its copy may be on its way there.
constexpr Duration kTimeToSaveTail = 10s;
// The cursor of a reader who has been given what was saved.
constexpr const char* kLastCursor = "end";

// It is owned by the callbacks of its one request or pause under way. So it goes when it has answered or the
// reader has left, and also, closing the connection, when new credentials replace the worker's client.
class Reading : public std::enable_shared_from_this<Reading> {
 public:
  Reading(const dispatcher::Fleet& fleet, LogQuery query, std::shared_ptr<http::Responder> responder)
      : fleet_(fleet), query_(std::move(query)), responder_(std::move(responder)) {}

  void start(Json user) {
    responder_->on_abandoned([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->request_ = {};
    });
    user.set("resourceAttributes", Json::object({{"verb", "get"},
                                                 {"group", kLogApi.group},
                                                 {"version", kLogApi.version},
                                                 {"resource", query_.kind.plural},
                                                 {"subresource", "log"},
                                                 {"namespace", query_.key.ns},
                                                 {"name", query_.key.name}}));
    Json review = Json().set("spec", user);
    kube::fill_type(review, kAccessReviews);
    ask(kube::create(kAccessReviews, review), &Reading::on_review);
  }

 private:
  void on_review(const kube::Reply& reply) {
    if (!reply.ok()) return refuse(503, "rayferry cannot check your permission: " + reply.error);
    if (!reply.body["status"]["allowed"].boolean()) {
      return refuse(403, fmt::format("user {} cannot get {}/log in {} in the namespace {}",
                                     in_quotes(reply.body["spec"]["user"].str()), query_.kind.plural,
                                     kLogApi.group, in_quotes(query_.key.ns)));
    }
    // Not from the cache, which may not yet have a job that was made a moment ago.
    ask(kube::get(query_.kind, query_.key), &Reading::on_job);
  }

  void on_job(const kube::Reply& reply) {
    if (reply.absent()) return refuse(404, "there is no " + title() + " in the namespace " + query_.key.ns);
    if (!reply.ok()) return refuse(503, "rayferry cannot read " + title() + ": " + reply.error);
    const Json& job = job_ = reply.body;
    const adapter::Kind& kind = *adapter::find_kind(adapter::built_in_kinds(), query_.kind.kind);
    if (!kind.is_managed(job)) {
      return refuse(400, title() + " is not dispatched, so its pods are on the manager; use kubectl logs");
    }
    if (!fleet_.ready()) return refuse(kTooEarly, "rayferry is still starting");
    over_ = kind.is_over(job);
    if (over_ && query_.after == kLastCursor) return nothing_new();
    const dispatcher::Situation situation = fleet_.situation({query_.kind.kind, query_.key});
    options_ = situation.options;
    const auto attempt = dispatcher::attempt_of(job);
    // The cache may still hold the Workload of an earlier job of that name.
    if (!attempt && !over_ && kube::uid(situation.job) == kube::uid(job) &&
        dispatcher::is_deactivated(situation.workload)) {
      return refuse(409,
                    title() + " was rejected or deactivated, and will not start; see 'rayferry explain'");
    }
    if (!attempt) return missing("has no worker yet", "ended without a worker");
    worker_ = attempt->cluster;
    if (!worker_in_reach()) return;

    const dispatcher::Copy* copy = current_copy(job, situation.copies);
    if (copy != nullptr) return read_copy(copy->object);
    const dispatcher::Cluster& worker = *situation.cluster(worker_);
    // A copy that is kept for long is in no cache.
    if (over_) return ask(kube::get(query_.kind, dispatcher::job_copy_key(job, worker)), &Reading::on_copy);
    if (attempt->adopted) {
      return refuse(
          400, fmt::format("{} was not started by rayferry, so its output is only on {}", title(), worker_));
    }
    const dispatcher::Sight* sight = worker.sight(query_.kind.kind);
    if (sight != nullptr && !sight->known) {
      return refuse(kTooEarly,
                    fmt::format("rayferry cannot see the jobs on {} yet. {}", worker_, sight->problem));
    }
    refuse(kTooEarly, title() + " is on its way to " + worker_);
  }

  void on_copy(const kube::Reply& reply) {
    if (!reply.ok() && reply.code != 404) return worker_failed(reply);
    const bool ours = options_->owns(reply.body) && !dispatcher::is_foreign(reply.body, fleet_.manager());
    if (ours && is_marked_for(job_, reply.body)) return read_copy(reply.body);
    if (!query_.after.empty()) return nothing_new();
    send_remains(
        {}, fmt::format("has ended, and its copy on {} has gone with its output; the copy was to be "
                        "kept for {}, which the annotation {} changes",
                        worker_, format_duration(keep_time(job_, *options_)), dispatcher::kKeepFinished));
  }

  void read_copy(const Json& copy) {
    copy_ = copy;
    const auto source = log_source(copy_);
    if (!source) return refuse(400, source.error());
    source_ = *source;
    if (const auto [run, position] = cut(query_.after, "/"); run == source_.run) seen_ = position;
    if (!source_.started()) return missing("is starting on " + worker_, "ended before it had output");
    const auto self = shared_from_this();
    request_ = search_output(api(), worker_, copy_, source_,
                             {.on_pod = std::bind_front(&Reading::on_pod, self),
                              .on_text = std::bind_front(&Reading::on_dashboard_text, self),
                              .on_text_end = std::bind_front(&Reading::on_dashboard_end, self),
                              .on_missing = std::bind_front(&Reading::no_output, self),
                              .on_failure = std::bind_front(&Reading::output_failed, self)});
  }

  void on_dashboard_text(std::string_view piece) {
    dashboard_text_ += piece;
    if (dashboard_text_.size() <= kMostDashboardMiB << 20) return;
    output_failed(fmt::format("it is larger than {} MiB", kMostDashboardMiB));
    request_ = {};
  }

  void on_dashboard_end() {
    const std::string position = std::to_string(dashboard_text_.size());
    if (position == seen_) return nothing_new();
    const std::string fresh =
        dashboard_text_.substr(seen_bytes() <= dashboard_text_.size() ? seen_bytes() : 0);
    responder_->send(
        {200, headers(position), std::string(query_.tail ? last_lines(fresh, *query_.tail) : fresh)});
  }

  void output_failed(const std::string& error) {
    if (over_ && saved_tail(copy_, source_.run)) return no_output(error);
    worker_failed({.error = error});
  }

  // Neither a pod nor a dashboard has the output.
  void no_output(const std::string& so_far) {
    if (!over_) return refuse(kTooEarly, title() + " " + so_far);
    const auto tail = saved_tail(copy_, source_.run);
    if (!seen_.empty()) return send_unseen(tail);
    if (!source_.goes_with_cluster) return send_remains({}, "has ended, and has no pod left on " + worker_);
    const bool dropped = tail_was_dropped(copy_);
    const bool just_ended =
        std::chrono::abs(api().clock().wall() - adapter::end_time(copy_)) < kTimeToSaveTail;
    if (!tail && !dropped && just_ended && keep_time(job_, *options_) > 0s)
      return refuse(kTooEarly, title() + " has ended, and its output is being saved");
    send_remains(tail,
                 fmt::format("has ended, and its output has gone with its Ray cluster on {}; {}", worker_,
                             dropped ? "its saved tail was dropped to make room for those of later jobs"
                                     : "none of it was saved in time"));
  }

  // For a follower. A pod's stream has given it everything, but a dashboard is asked only now and then.
  void send_unseen(const std::optional<LogTail>& tail) {
    if (!tail || source_.dashboard.empty() || tail->size <= seen_bytes()) return nothing_new();
    const std::size_t unseen = tail->size - seen_bytes();
    if (unseen > tail->text.size()) return send_remains(tail, "");
    send_last(tail->text.substr(tail->text.size() - unseen));
  }

  void send_remains(const std::optional<LogTail>& tail, const std::string& otherwise) {
    const std::string_view lines = lines_in_status(job_);
    if (!tail && lines.empty()) return refuse(kGone, title() + " " + otherwise);
    send_last(show_tail(tail, lines, query_.tail));
  }

  void send_last(std::string text) { responder_->send({200, headers_with(kLastCursor), std::move(text)}); }

  void on_pod(const Json& pod) {
    pod_ = kube::key(pod);
    container_ = container_to_read(pod, source_);
    position_ = position_of(pod, container_);
    if (position_ <= seen_) return nothing_new();
    last_read_ = !query_.follow || !is_running(pod, container_);
    relay();
    watch_worker(api().clock(), api().clock().now() + kWorkerAnswerTime);
  }

  void relay() {
    kube::Request request = log_request(pod_, container_);
    request.timeout = kLongestStream;
    request.query.emplace_back("follow", query_.follow ? "true" : "false");
    const bool stamped = !last_read_ || begun_;
    if (stamped) request.query.emplace_back("timestamps", "true");
    if (const auto since = resume_.since()) {
      request.query.emplace_back("sinceTime", format_time(*since));
    } else if (query_.tail) {
      request.query.emplace_back("tailLines", std::to_string(*query_.tail));
    }
    const auto self = shared_from_this();
    const auto on_open = [self] {
      if (!std::exchange(self->begun_, true)) self->responder_->begin(200, self->headers(self->position_));
    };
    const auto on_data = [self, stamped](std::string_view piece) {
      self->responder_->write(stamped ? self->resume_.feed(piece) : std::string(piece));
    };
    const auto on_end = [self, request](http::Response response) {
      self->on_log_end(kube::to_reply(request, std::move(response)));
    };
    request_ = api().stream(request, {on_open, on_data, on_end});
  }

  // A stream also ends cleanly when the kubelet restarts, so only the pod can tell whether that was all.
  // One that breaks is left unfinished, so that the reader can tell.
  void on_log_end(const kube::Reply& reply) {
    if (!begun_) return on_log_refused(reply);
    if (reply.ok() ? last_read_ : reply.code == 400 || reply.code == 404) return responder_->end();
    Clock& clock = api().clock();
    if (reply.ok()) resume_by_ = clock.now() + kKubeletRestartTime;
    if (reply.code == 0 || clock.now() > resume_by_) return;
    resume_.restart();
    request_ = clock.after(kResumePause, [self = shared_from_this()] {
      if (self->worker_in_reach()) self->ask(kube::get(kube::kPods, self->pod_), &Reading::on_pod_again);
    });
  }

  void on_pod_again(const kube::Reply& reply) {
    if (!reply.ok() && !reply.absent()) return;
    if (reply.absent() || position_of(reply.body, container_) != position_) return responder_->end();
    last_read_ = !is_running(reply.body, container_);
    relay();
  }

  void on_log_refused(const kube::Reply& reply) {
    // The container is yet to start, or has gone since the pods were listed.
    if (reply.code != 400 && reply.code != 404) return output_failed(reply.error);
    if (over_ && source_.goes_with_cluster) return no_output(reply.error);
    missing(fmt::format("has no log on {} yet: {}", worker_, reply.error),
            fmt::format("has ended, and has no log on {}: {}", worker_, reply.error));
  }

  // A quiet program and a dead worker look the same on the stream, so the worker's heartbeat must tell.
  void watch_worker(Clock& clock, Instant begin_by) {
    watch_ = clock.after(1s, [this, &clock, begin_by] {
      const auto self = shared_from_this();
      if (!begun_ && clock.now() > begin_by) {
        worker_failed({.error = "no answer in " + format_duration(kWorkerAnswerTime)});
      } else if (worker_in_reach()) {
        return watch_worker(clock, begin_by);
      }
      request_ = {};
    });
  }

  // Of the manager, until the worker is known.
  kube::Api& api() const { return *fleet_.api(worker_); }

  void ask(kube::Request request, void (Reading::*next)(const kube::Reply&)) {
    request.timeout = kWorkerAnswerTime;
    request_ = api().send(std::move(request), std::bind_front(next, shared_from_this()));
  }

  // If not, a reader who has had no answer yet is told.
  bool worker_in_reach() {
    const auto workers = fleet_.workers();
    const auto found = std::ranges::find(workers, worker_, &dispatcher::Cluster::name);
    if (found == workers.end()) {
      worker_failed({.error = "its MultiKueueCluster has gone"});
    } else if ((*found)->health.state == dispatcher::Health::kConnecting) {
      refuse(kTooEarly, "rayferry is connecting to " + worker_);
    } else if (!(*found)->active() || fleet_.api(worker_) == nullptr) {
      worker_failed({.error = (*found)->health.message});
    } else {
      return true;
    }
    return false;
  }

  std::string title() const { return query_.kind.kind + " " + query_.key.name; }

  std::size_t seen_bytes() const { return static_cast<std::size_t>(parse_integer(seen_).value_or(0)); }

  http::Headers headers(const std::string& position) const {
    return headers_with(source_.run + "/" + position);
  }

  static http::Headers headers_with(const std::string& cursor) {
    return {{"Content-Type", "text/plain; charset=utf-8"},
            {"X-Content-Type-Options", "nosniff"},
            {kCursorHeader, cursor}};
  }

  void refuse(int code, const std::string& message) { responder_->send(failure(code, message)); }

  void missing(const std::string& so_far, const std::string& for_good) {
    refuse(over_ ? kGone : kTooEarly, title() + " " + (over_ ? for_good : so_far));
  }

  void nothing_new() {
    responder_->send(over_ ? failure(kGone, title() + " has ended") : http::Response{200, headers(seen_)});
  }

  void worker_failed(const kube::Reply& reply) {
    refuse(502, fmt::format("cannot read the output of {} on {}: {}", title(), worker_, reply.error));
  }

  const dispatcher::Fleet& fleet_;
  LogQuery query_;
  std::shared_ptr<http::Responder> responder_;

  const dispatcher::Options* options_ = nullptr;
  Json job_;
  bool over_ = false;
  std::string worker_;
  Json copy_;
  LogSource source_;
  std::string seen_;  // The position in this run that the reader's cursor names.
  std::string dashboard_text_;
  kube::Key pod_;
  std::string container_;
  std::string position_;
  LogResume resume_;
  Instant resume_by_;
  bool last_read_ = false;
  bool begun_ = false;
  Handle request_;
  Handle watch_;
};

}  // namespace

void read_log(const dispatcher::Fleet& fleet, const Json& user, LogQuery query,
              std::shared_ptr<http::Responder> responder) {
  std::make_shared<Reading>(fleet, std::move(query), std::move(responder))->start(user);
}

http::Response failure(int code, const std::string& message) {
  Json status = R"({"apiVersion": "v1", "kind": "Status", "status": "Failure"})"_json;
  status.set("code", code).set("message", message).set({"details", "group"}, kLogApi.group);
  return {code, {{"Content-Type", "application/json"}}, status.dump()};
}

}  // namespace rayferry::cli
