#include "server/daemon.h"

#include "base/file.h"
#include "base/heap_trimmer.h"
#include "dispatcher/model/copies.h"
#include "kueue/feature_gates.h"
#include "server/gateway/access_review.h"
#include "server/gateway/gateway.h"
#include "server/logs/keeper.h"
#include "server/logs/registration.h"
#include "server/metrics.h"
#include "server/queue_summary.h"
#include "server/webhook.h"

namespace rayferry::server {
namespace {

// An API server cannot be told to wait longer than this for a webhook.
constexpr Duration kMaxReviewTime = 30s;
constexpr Duration kReviewPause = 10ms;

http::Response text(int status, const std::string& line) {
  return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, line + "\n"};
}

std::string_view path_of(const http::Request& request) { return cut(request.target, "?").first; }

// A Daemon owns the controller and its two listeners, until the process is told to stop.
class Daemon {
 public:
  Daemon(const Settings& settings, http::Loop& loop, dispatcher::Environment environment, kube::Api& manager)
      : settings_(settings), loop_(loop), environment_(std::move(environment)), manager_(manager) {
    environment_.options = settings_.options;
    environment_.on_reply = std::bind_front(&Metrics::count_request, &metrics_);
  }

  Result<> run() {
    const Handle signals = loop_.on_stop_signal([this] { stopping_ = true; });
    const HeapTrimmer trimmer(loop_);
    log::info("starting", {{"version", RAYFERRY_VERSION}, {"identity", identity_}});
    if (auto started = start(); !started) return started;
    loop_.run_until([this] { return stopping_; });

    log::info("stopping");
    // A Service goes on sending requests to a pod for a while after that has been told to stop, and the API
    // server would go on using its connections for ever.
    if (plain_) plain_->stop_keep_alive();
    if (gateway_) gateway_->stop_keep_alive();
    bool delay_is_over = false;
    const Handle delay = loop_.after(settings_.shutdown_delay, [&] { delay_is_over = true; });
    bool stopped = !controller_;
    if (controller_) controller_->stop([&] { stopped = true; });
    loop_.run_until([&] { return stopped && delay_is_over; });
    return {};
  }

 private:
  struct Review {
    http::Request request;
    std::function<void(http::Response)> answer;
    Instant deadline;
  };

  Result<> start() {
    Result<> started = listen_plainly();
    if (started && settings_.options.replace_multikueue) started = check_kueue();
    if (!started || stopping_) return started;

    auto controller = dispatcher::Controller::create(
        environment_, {.identity = identity_,
                       .leader_elect = settings_.leader_elect,
                       .on_progress = std::bind_front(&Metrics::count, &metrics_),
                       .on_observed =
                           [this](const auto& observed) {
                             if (tails_) tails_->notice(observed);
                           },
                       .on_cluster = std::bind_front(&Daemon::tell_gateway, this)});
    if (!controller) return Error{controller.error()};
    controller_ = std::move(*controller);
    if (settings_.tls_listen.empty()) return {};
    const dispatcher::Fleet& fleet = controller_->fleet();
    TailKeeper::Hooks hooks{
        .api_of = [&](const std::string& worker) { return fleet.api(worker); },
        .leading = [this] { return controller_->leading(); },
        .is_ours =
            [&](const Json& copy) { return dispatcher::is_ours(copy, settings_.options, fleet.manager()); }};
    tails_.emplace(loop_, settings_.options, std::move(hooks));
    return start_gateway();
  }

  Result<> start_gateway() {
    const auto delegate = [this](http::Request request, std::function<void(http::Response)> answer) {
      loop_.post([this, review = Review{std::move(request), std::move(answer),
                                        loop_.now() + kMaxReviewTime}]() mutable {
        reviews_.push_back(std::move(review));
        answer_reviews();
      });
    };
    auto gateway = Gateway::start({settings_.tls_listen, settings_.tls_dir}, environment_.manager,
                                  settings_.options, delegate);
    if (!gateway) return Error{gateway.error()};
    gateway_ = std::move(*gateway);
    log::info("listening", {{"scheme", "https"}, {"port", std::to_string(gateway_->port())}});
    if (!settings_.log_api_namespace.empty()) register_log_api(gateway_->port());
    return {};
  }

  void tell_gateway(const std::string& name) {
    if (!gateway_) return;
    const dispatcher::Fleet& fleet = controller_->fleet();
    const dispatcher::Cluster& cluster =
        name == dispatcher::kManagerCluster ? fleet.manager() : fleet.worker(name);
    gateway_->tell({{name, cluster.settings, cluster.health, cluster.identity}, fleet.connection(name)});
  }

  void register_log_api(int port) {
    const auto describe = [this, port](RegistrationFacts& facts) {
      facts.port = port;
      facts.ca_bundle = read_file(settings_.tls_dir + "/ca.crt").value_or("");
      facts.serving = readiness().has_value();
      facts.leading = controller_->leading();
    };
    registration_.emplace(*controller_->fleet().api(dispatcher::kManagerCluster), settings_.log_api_namespace,
                          describe);
  }

  Result<> listen_plainly() {
    if (settings_.listen.empty()) return {};
    auto server = loop_.serve({settings_.listen}, [this](const auto& request, const auto& responder) {
      responder->send(serve_plain(request));
    });
    if (!server) return Error{server.error()};
    plain_ = std::move(*server);
    log::info("listening", {{"scheme", "http"}, {"port", std::to_string(plain_->port())}});
    return {};
  }

  // Two dispatchers on one check would each start the job.
  Result<> check_kueue() {
    const Json config_maps = list_in_kueue_namespace(kube::kConfigMaps);
    const Json deployments = list_in_kueue_namespace(kube::kDeployments);
    if (stopping_) return {};
    const auto gates = kueue::find_feature_gates(config_maps.items(), deployments.items());
    if (!gates) {
      log::warn("found no ConfigMap of Kueue's; make sure that its feature gate MultiKueue is false",
                {{"namespace", settings_.options.kueue_namespace}});
    } else if (gates->multikueue) {
      return Error{"Kueue's own MultiKueue is still on; set " + gates->how_to_switch_off() + " in " +
                   gates->source + " and restart Kueue, or run without --replace-multikueue"};
    }
    return {};
  }

  // Asks until the manager answers, since an outage must not pass for an empty namespace.
  Json list_in_kueue_namespace(const kube::Resource& resource) {
    for (int failures = 0; !stopping_; ++failures) {
      std::optional<kube::Reply> reply;
      const Handle call = manager_.list(resource, {.ns = settings_.options.kueue_namespace},
                                        [&](kube::Reply got) { reply = std::move(got); });
      loop_.run_until([&] { return reply || stopping_; });
      if (!reply) break;
      if (reply->ok()) return reply->body["items"];
      log::warn("cannot read Kueue's configuration", {{"error", reply->error}});
      if (reply->code == 403 || reply->code == 404) break;
      bool due = false;
      const Handle pause = loop_.after(backoff(failures, 250ms, 10s), [&] { due = true; });
      loop_.run_until([&] { return due || stopping_; });
    }
    return {};
  }

  // Succeeds if this process, leader or not, could answer the webhook and act.
  Result<> readiness() const {
    if (stopping_) return Error{"stopping"};
    if (!controller_) return Error{"reading Kueue's configuration"};
    const dispatcher::Fleet& fleet = controller_->fleet();
    if (!fleet.manager().active()) return Error{"manager: " + printable(fleet.manager().health.message)};
    return fleet.ready() ? Result<>() : Error{"reading the manager's objects"};
  }

  http::Response serve_plain(const http::Request& request) {
    const std::string_view path = path_of(request);
    // This runs on the controller's thread, so any answer shows that the controller is not stuck.
    if (path == "/healthz") return text(200, "ok");
    if (path == "/readyz") {
      const Result<> ready = readiness();
      return ready ? text(200, "ok") : text(503, ready.error());
    }
    if (path != "/metrics") return text(404, "there are /healthz, /readyz and /metrics");
    return {200,
            {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
            metrics_.scrape(controller_.get(), loop_.wall())};
  }

  http::Response answer_from(const dispatcher::Fleet& fleet, const http::Request& request) const {
    if (const auto route = parse_route(request.target)) return summarise_queue(fleet, *route, loop_.wall());
    const auto is_dispatched = [&](const kube::Key& key) { return fleet.routes().of_queue(key) != nullptr; };
    return review_admission(request, settings_.options, fleet.manager(), is_dispatched);
  }

  // The API server creates the job unchanged if its review fails, so a review waits for the fleet.
  void answer_reviews() {
    const dispatcher::Fleet& fleet = controller_->fleet();
    while (!reviews_.empty() && (fleet.ready() || loop_.now() >= reviews_.front().deadline)) {
      const Review review = std::move(reviews_.front());
      reviews_.pop_front();
      review.answer(fleet.ready() ? answer_from(fleet, review.request)
                                  : refusal(503, "rayferry is not ready"));
    }
    if (!reviews_.empty()) review_timer_ = loop_.after(kReviewPause, [this] { answer_reviews(); });
  }

  std::string make_identity() const {
    const std::string host = environment_.host.getenv("HOSTNAME");
    return fmt::format("{}_{}", host.empty() ? "rayferry" : host,
                       short_hash(fmt::format("{}", loop_.random())));
  }

  const Settings& settings_;
  http::Loop& loop_;
  dispatcher::Environment environment_;
  kube::Api& manager_;
  std::string identity_ = make_identity();
  bool stopping_ = false;
  Metrics metrics_{settings_.leader_elect};
  std::unique_ptr<dispatcher::Controller> controller_;
  std::optional<TailKeeper> tails_;
  std::optional<LogRegistration> registration_;
  std::unique_ptr<http::Server> plain_;
  std::unique_ptr<Gateway> gateway_;
  std::deque<Review> reviews_;
  Handle review_timer_;
};

}  // namespace

Result<> run_daemon(const Settings& settings, http::Loop& loop, dispatcher::Environment environment,
                    kube::Api& manager) {
  return Daemon(settings, loop, std::move(environment), manager).run();
}

}  // namespace rayferry::server
