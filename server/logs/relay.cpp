#include "server/logs/relay.h"

#include "kube/client/wire.h"
#include "server/logs/resume.h"
#include "server/logs/search.h"

namespace rayferry::server {
namespace {

constexpr Duration kKubeletRestartTime = 1min;
constexpr Duration kResumePause = 500ms;

// A Relay is owned by the callbacks of its one request or pause under way, so it goes when that is cancelled.
class Relay : public std::enable_shared_from_this<Relay> {
 public:
  Relay(LogRequest log, Json pod, std::string container)
      : log_(std::move(log)), pod_(std::move(pod)), container_(std::move(container)) {}

  void start(http::Headers headers, std::function<void(const kube::Reply&)> on_refused) {
    headers_ = std::move(headers);
    on_refused_ = std::move(on_refused);
    log_.responder->on_abandoned([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->request_ = {};
    });
    relay();
    watch_worker(log_.api().clock(), log_.api().clock().now() + kWorkerTimeout);
  }

 private:
  void relay() {
    kube::Request request = log_request(kube::key(pod_), container_);
    request.timeout = kMaxStreamTime;
    request.query.emplace_back("follow", log_.follow ? "true" : "false");
    const bool stamped = !last_read_ || begun_;
    if (stamped) request.query.emplace_back("timestamps", "true");
    if (const auto since = resume_.since()) {
      request.query.emplace_back("sinceTime", format_time(*since));
    } else if (log_.tail) {
      request.query.emplace_back("tailLines", std::to_string(*log_.tail));
    }
    const auto self = shared_from_this();
    const auto on_open = [self] {
      if (!std::exchange(self->begun_, true)) self->log_.responder->begin(200, self->headers_);
    };
    const auto on_data = [self, stamped](std::string_view piece) {
      self->log_.responder->write(stamped ? self->resume_.feed(piece) : std::string(piece));
    };
    const auto on_end = [self, request](http::Response response) {
      self->on_log_end(kube::to_reply(request, std::move(response)));
    };
    request_ = log_.api().stream(request, {on_open, on_data, on_end});
  }

  // A stream also ends cleanly when the kubelet restarts, so only the pod can tell whether that was all.
  // One that breaks is left unfinished, so that the reader can tell.
  void on_log_end(const kube::Reply& reply) {
    if (!begun_) return on_refused_(reply);
    if (reply.ok() ? last_read_ : reply.code == 400 || reply.code == 404) return log_.responder->end();
    Clock& clock = log_.api().clock();
    if (reply.ok()) resume_by_ = clock.now() + kKubeletRestartTime;
    if (reply.code == 0 || clock.now() > resume_by_) return;
    resume_.restart();
    request_ = clock.after(kResumePause, [self = shared_from_this()] {
      if (!self->log_.can_reach_worker()) return;
      kube::Request request = kube::get(kube::kPods, kube::key(self->pod_));
      request.timeout = kWorkerTimeout;
      self->request_ = self->log_.api().send(request, std::bind_front(&Relay::on_pod_again, self));
    });
  }

  void on_pod_again(const kube::Reply& reply) {
    if (!reply.ok() && !reply.absent()) return;
    if (reply.absent() || position_of(reply.body, container_) != position_of(pod_, container_))
      return log_.responder->end();
    last_read_ = !is_running(reply.body, container_);
    relay();
  }

  // A quiet program and a dead worker look the same on the stream, so the worker's health must tell.
  void watch_worker(Clock& clock, Instant begin_by) {
    watch_ = clock.after(1s, [this, &clock, begin_by] {
      const auto self = shared_from_this();
      const bool late = !begun_ && clock.now() > begin_by;
      if (!late && log_.can_reach_worker()) return watch_worker(clock, begin_by);
      late ? log_.fail("no answer in " + format_duration(kWorkerTimeout)) : log_.refuse_unreachable();
      request_ = {};
    });
  }

  LogRequest log_;
  Json pod_;
  std::string container_;
  http::Headers headers_;
  std::function<void(const kube::Reply&)> on_refused_;
  LogResume resume_;
  Instant resume_by_;
  bool last_read_ = !log_.follow || !is_running(pod_, container_);
  bool begun_ = false;
  Handle request_;
  Handle watch_;
};

}  // namespace

void relay_pod_log(const LogRequest& log, const Json& pod, const std::string& container,
                   http::Headers headers, std::function<void(const kube::Reply&)> on_refused) {
  std::make_shared<Relay>(log, pod, container)->start(std::move(headers), std::move(on_refused));
}

}  // namespace rayferry::server
