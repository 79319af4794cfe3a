#include <fmt/core.h>

#include <deque>
#include <optional>

#include "base/file.h"
#include "base/heap_trimmer.h"
#include "cli/commands/commands.h"
#include "cli/support/session.h"
#include "dispatcher/model/copies.h"
#include "kueue/feature_gates.h"
#include "server/logs/api.h"
#include "server/logs/keeper.h"
#include "server/logs/registration.h"
#include "server/metrics.h"
#include "server/settings.h"
#include "server/webhook.h"

namespace rayferry::cli {
namespace {

// The longest that an API server can be told to wait for a webhook.
constexpr Duration kLongestReview = 30s;
constexpr Duration kReviewPause = 10ms;

http::Response text(int status, const std::string& line) {
  return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, line + "\n"};
}

std::string_view path_of(const http::Request& request) { return cut(request.target, "?").first; }

// The controller and its two listeners, from the start of the process until it is told to stop.
class Daemon {
 public:
  Daemon(Settings settings, Session& session)
      : settings_(std::move(settings)),
        session_(session),
        loop_(session.loop()),
        metrics_(settings_.leader_elect) {
    session_.environment().options = settings_.options;
    session_.environment().on_reply = std::bind_front(&Metrics::count_request, &metrics_);
  }

  int run() {
    const Handle signals = loop_.on_stop_signal([this] { stopping_ = true; });
    const HeapTrimmer trimmer(loop_);
    log::info("starting", {{"version", RAYFERRY_VERSION}, {"identity", identity_}});
    if (const auto error = start()) return problem(error->value());
    loop_.run_until([this] { return stopping_; });

    log::info("stopping");
    // A Service goes on sending requests to a pod for a while after that has been told to stop, and the API
    // server would go on using its connections for ever.
    for (const auto& server : servers_) server->stop_keep_alive();
    bool delay_is_over = false;
    const Handle delay = loop_.after(settings_.shutdown_delay, [&] { delay_is_over = true; });
    bool stopped = !controller_;
    if (controller_) controller_->stop([&] { stopped = true; });
    loop_.run_until([&] { return stopped && delay_is_over; });
    return kFine;
  }

 private:
  struct Review {
    http::Request request;
    std::shared_ptr<http::Responder> responder;
    Instant deadline;
  };

  std::optional<Error> start() {
    if (auto error = listen({settings_.listen}, [this](const auto& request, const auto& responder) {
          responder->send(serve_plain(request));
        })) {
      return error;
    }
    if (auto error = settings_.options.replace_multikueue ? check_kueue() : std::nullopt) return error;
    if (stopping_) return {};

    auto controller = dispatcher::Controller::create(
        session_.environment(), {.identity = identity_,
                                 .leader_elect = settings_.leader_elect,
                                 .on_progress = std::bind_front(&Metrics::count, &metrics_),
                                 .on_situation = [this](const auto& situation) {
                                   if (tails_) tails_->notice(situation);
                                 }});
    if (!controller) return Error{controller.error()};
    controller_ = std::move(*controller);
    if (settings_.tls_listen.empty()) return {};
    log_api_.emplace(controller_->fleet());
    tails_.emplace(
        loop_, settings_.options,
        TailKeeper::Hooks{
            .api_of = [this](const std::string& worker) { return controller_->fleet().api(worker); },
            .leading = [this] { return controller_->leading(); },
            .is_ours =
                [this](const Json& copy) {
                  return settings_.options.owns(copy) &&
                         !dispatcher::is_foreign(copy, controller_->fleet().manager());
                }});
    auto error = listen({settings_.tls_listen, settings_.tls_dir}, std::bind_front(&Daemon::serve_tls, this));
    if (!error && !settings_.log_api_namespace.empty()) register_log_api(servers_.back()->port());
    return error;
  }

  void register_log_api(int port) {
    const auto describe = [this, port](RegistrationFacts& facts) {
      const auto authority = read_file(settings_.tls_dir + "/ca.crt");
      facts.port = port;
      facts.authority = authority ? *authority : "";
      facts.serving = why_not_ready().empty();
      facts.leading = controller_->leading();
    };
    registration_.emplace(*controller_->fleet().api(""), settings_.log_api_namespace, describe);
  }

  std::optional<Error> listen(const http::Listen& where, http::Handler handler) {
    if (where.address.empty()) return {};
    auto server = loop_.serve(where, std::move(handler));
    if (!server) return Error{server.error()};
    log::info("listening", {{"scheme", where.tls_dir.empty() ? "http" : "https"},
                            {"port", std::to_string((*server)->port())}});
    servers_.push_back(std::move(*server));
    return {};
  }

  // Two dispatchers on one check would each start the job.
  std::optional<Error> check_kueue() {
    const Json config_maps = list_in_kueue_namespace(kube::kConfigMaps);
    const Json deployments = list_in_kueue_namespace(kube::kDeployments);
    if (stopping_) return {};
    const auto gates = find_kueue_gates(config_maps.items(), deployments.items());
    if (!gates) {
      log::warn("found no ConfigMap of Kueue's; make sure that its feature gate MultiKueue is false",
                {{"namespace", settings_.options.kueue_namespace}});
    } else if (gates->multikueue) {
      return Error{"Kueue's own MultiKueue is still on; set the feature gate MultiKueue=false in " +
                   gates->source + " and restart Kueue, or run without --replace-multikueue"};
    } else if (gates->ordered_preemption) {
      log::warn(
          "ordered preemption is not supported, so the feature gate MultiKueueOrchestratedPreemption has no "
          "effect",
          {{"source", gates->source}});
    }
    return {};
  }

  // Asks until the manager answers, since an outage must not pass for an empty namespace.
  Json list_in_kueue_namespace(const kube::Resource& resource) {
    for (int failures = 0; !stopping_; ++failures) {
      std::optional<kube::Reply> reply;
      const Handle call = session_.manager().list(resource, {.ns = settings_.options.kueue_namespace},
                                                  [&](kube::Reply got) { reply = std::move(got); });
      loop_.run_until([&] { return reply || stopping_; });
      if (!reply) break;
      if (reply->ok()) return reply->body["items"];
      log::warn("cannot read Kueue's configuration", {{"error", reply->error}});
      if (reply->code == 403 || reply->code == 404) break;
      session_.wait([this] { return stopping_; }, backoff(failures, 250ms, 10s));
    }
    return {};
  }

  // Empty if this process, leader or not, could answer the webhook and act.
  std::string why_not_ready() const {
    if (stopping_) return "stopping";
    if (!controller_) return "reading Kueue's configuration";
    const dispatcher::Fleet& fleet = controller_->fleet();
    if (!fleet.manager().active()) return "manager: " + printable(fleet.manager().health.message);
    return fleet.ready() ? "" : "reading the manager's objects";
  }

  http::Response serve_plain(const http::Request& request) {
    const std::string_view path = path_of(request);
    // All work shares one thread, so any answer shows that the controller is not stuck.
    if (path == "/healthz") return text(200, "ok");
    if (path == "/readyz") {
      const std::string why = why_not_ready();
      return why.empty() ? text(200, "ok") : text(503, why);
    }
    if (path != "/metrics") return text(404, "there are /healthz, /readyz and /metrics");
    return {200,
            {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
            metrics_.scrape(controller_.get())};
  }

  void serve_tls(const http::Request& request, const std::shared_ptr<http::Responder>& responder) {
    if (path_of(request) != "/mutate") return log_api_->handle(request, responder);
    reviews_.push_back({request, responder, loop_.now() + kLongestReview});
    answer_reviews();
  }

  // The API server creates the job unchanged if its review fails, so a review waits for the fleet.
  void answer_reviews() {
    const dispatcher::Fleet& fleet = controller_->fleet();
    const auto is_dispatched = [&](const kube::Key& key) { return fleet.routes().of_queue(key) != nullptr; };
    while (!reviews_.empty() && (fleet.ready() || loop_.now() >= reviews_.front().deadline)) {
      const Review review = std::move(reviews_.front());
      reviews_.pop_front();
      review.responder->send(
          fleet.ready() ? review_admission(review.request, settings_.options, fleet.manager(), is_dispatched)
                        : text(503, "not ready"));
    }
    if (!reviews_.empty()) review_timer_ = loop_.after(kReviewPause, [this] { answer_reviews(); });
  }

  std::string make_identity() const {
    const std::string host = session_.environment().host.getenv("HOSTNAME");
    return fmt::format("{}_{}", host.empty() ? "rayferry" : host,
                       short_hash(fmt::format("{}", loop_.random())));
  }

  Settings settings_;
  Session& session_;
  http::Loop& loop_;
  std::string identity_ = make_identity();
  bool stopping_ = false;
  Metrics metrics_;
  std::unique_ptr<dispatcher::Controller> controller_;
  std::optional<LogApi> log_api_;
  std::optional<TailKeeper> tails_;
  std::optional<LogRegistration> registration_;
  std::vector<std::unique_ptr<http::Server>> servers_;
  std::deque<Review> reviews_;
  Handle review_timer_;
};

int run(const Arguments& arguments) {
  auto settings = read_settings(arguments, read_file);
  if (!settings) return wrong_usage(settings.error());
  log::configure(settings->log_level, settings->log_format);
  auto session = Session::open(arguments);
  if (!session) return problem(session.error());
  return Daemon(std::move(*settings), **session).run();
}

}  // namespace

Command run_command() {
  return {"run", "Dispatch jobs until told to stop", "run --config rayferry.yaml --listen 127.0.0.1:8080",
          settings_flags(), run};
}

}  // namespace rayferry::cli
