#include <fmt/core.h>

#include "adapter/ray/resources.h"
#include "e2e/benchmark/measure.h"
#include "e2e/benchmark/memory_fleet.h"
#include "e2e/benchmark/parts.h"
#include "e2e/fakes/objects.h"
#include "e2e/harness/fleet/wait.h"

namespace rayferry::benchmark {
namespace {

using fleet::loop;

constexpr Duration kMeasuredTime = 10s;
constexpr Duration kProbeInterval = 10ms;
constexpr Duration kLineInterval = 100ms;
// Every fourth follower never reads, and its log has no end.
constexpr int kOneInSoMany = 4;
constexpr const char* kJobPath = "/apis/logs.rayferry.io/v1/namespaces/default/rayjobs/probe/";

// This process plays the users, the manager's API server in front of the gateway, a kubelet and a dashboard.
class Traffic {
 public:
  Traffic() {
    Json config = fakes::object(kube::kConfigMaps, {"kube-system", "extension-apiserver-authentication"});
    config.edit("data")
        .set("requestheader-client-ca-file", clusters_.authority().certificate)
        .set("requestheader-username-headers", R"(["X-Remote-User"])");
    clusters_.manager().server().put(kube::kConfigMaps, config);
    clusters_.intercept = std::bind_front(&Traffic::serve, this);
    fleet::Command command = rayferry_run(clusters_.kubeconfig_file());
    command.args.insert(command.args.end(), {fmt::format("--tls-listen=127.0.0.1:{}", port_),
                                             "--tls-dir=" + clusters_.tls_dir()});
    rayferry_.emplace(command, fleet::scratch("rayferry.log"));
    clusters_.submit_probe();
    fleet::await("the probe to run", [&] { return clusters_.probe_runs(); });
    const pki::Identity proxy = pki::issue(clusters_.authority(), "front-proxy", {}, {});
    gateway_ =
        fleet::must(loop().streaming_client({.server = {"https", "127.0.0.1", port_},
                                             .certificate_authority = {clusters_.authority().certificate},
                                             .client_certificate = {proxy.certificate},
                                             .client_key = {proxy.key}}));
  }

  Json measure(int followers, int upload_mib) {
    Json result = Json::object({{"part", "streams"}, {"followers", followers}, {"upload_mib", upload_mib}});
    result.set("quiet", mirror_latency()).set("quiet_mib", resident_mib(rayferry_->pid()));
    for (int number = 0; number < followers; ++number) follow(number);
    fleet::await("all followers to be served", [&] { return opened_ == followers; });
    write_lines();
    left_to_upload_ = static_cast<std::size_t>(upload_mib) << 20;
    upload();
    result.set("busy", mirror_latency());
    fleet::await("the upload to arrive",
                 [&] { return uploaded_ == static_cast<std::size_t>(upload_mib) << 20; });
    return result.set("peak_mib", peak_resident_mib(rayferry_->pid()))
        .set("followed_mib", static_cast<double>(followed_) / (1 << 20));
  }

 private:
  Json mirror_latency() {
    clusters_.tally = {};
    for (const Instant end = loop().now() + kMeasuredTime; loop().now() < end; let_pass(kProbeInterval))
      clusters_.change_probe();
    const std::vector<double>& samples = clusters_.tally.mirror_ms;
    return Json::object(
        {{"mirror_p50_ms", percentile(samples, 50)}, {"mirror_p99_ms", percentile(samples, 99)}});
  }

  http::CallListener listener(std::function<void()> on_open, std::function<void()> on_drained) {
    const auto on_head = [on_open = std::move(on_open)](const http::Response& head) {
      if (head.status != 200)
        throw std::runtime_error(fmt::format("the gateway has answered with {}", head.status));
      on_open();
    };
    return {on_head,
            {[this](std::string_view piece) { followed_ += piece.size(); }, [] {}, std::move(on_drained)},
            [](const std::string& error) { throw std::runtime_error("a stream has broken: " + error); }};
  }

  void follow(int number) {
    const bool reads = number % kOneInSoMany != 0;
    const auto on_open = [this, number, reads] {
      ++opened_;
      followers_.at(number)->pause(!reads);
    };
    const std::string target =
        fmt::format("{}log?follow=true&pod=pod{}", kJobPath, reads ? "" : "&container=flood");
    followers_.push_back(gateway_->call(
        {.target = target, .headers = {{"X-Remote-User", fmt::format("user-{}", number / 50)}}},
        listener(on_open, [] {})));
  }

  void upload() {
    const auto send_more = [this] {
      const std::string piece(16 << 10, 'x');
      for (; left_to_upload_ > 0 && !upload_->is_full(); left_to_upload_ -= piece.size())
        upload_->write(piece);
    };
    upload_ = gateway_->call(
        {.method = "PUT",
         .target = kJobPath + std::string("proxy/api/packages/gcs/code.zip"),
         .headers = {{"X-Remote-User", "uploader"}, {"Content-Length", std::to_string(left_to_upload_)}},
         .body_follows = true},
        listener([] {}, send_more));
  }

  void write_lines() {
    for (const auto& log : logs_)
      log->write(std::string(20 + static_cast<std::size_t>(loop().random() * 400), '.') + "\n");
    next_lines_ = loop().after(kLineInterval, [this] { write_lines(); });
  }

  bool serve(const http::Request& request, const std::shared_ptr<http::Responder>& responder) {
    const auto answer = [&](const Json& body) { responder->send({200, {}, body.dump()}); };
    const std::string_view path = cut(request.target, "?").first;
    if (path.ends_with("/subjectaccessreviews")) {
      answer(R"({"status": {"allowed": true}})"_json);
    } else if (contains(path, "/rayclusters/")) {
      answer(R"({"status": {"head": {"serviceName": "head"}}})"_json);
    } else if (path.ends_with("/pods")) {
      Json pod =
          R"({"metadata": {"name": "pod", "namespace": "default"}, "spec": {"containers": [{"name": "main"}, {"name": "flood"}]}})"_json;
      const Json copy = clusters_.workers().back().server().get(adapter::kRayJobs, {"default", "probe"});
      pod.set({"metadata", "creationTimestamp"}, copy["metadata"]["creationTimestamp"]);
      answer(Json().set("items", Json::array({fakes::controlled_by(pod, copy)})));
    } else if (path.ends_with("/log")) {
      responder->begin(200, {});
      contains(request.target, "flood") ? flood(responder) : logs_.push_back(responder);
    } else if (contains(path, "/proxy/")) {
      responder->on_abandoned([responder] {});
      responder->listen({[this](std::string_view piece) { uploaded_ += piece.size(); },
                         [to = responder.get()] { to->send({200}); }});
    } else {
      return false;
    }
    return true;
  }

  static void flood(const std::shared_ptr<http::Responder>& reader) {
    reader->on_abandoned([reader] {});
    reader->listen({.on_drained = [to = reader.get()] { to->write(std::string(16 << 10, '\n')); }});
  }

  MemoryFleet clusters_{2, 10};
  int port_ = fleet::reserve_port();
  std::optional<fleet::Process> rayferry_;
  std::unique_ptr<http::StreamingClient> gateway_;
  std::vector<std::unique_ptr<http::Stream>> followers_;
  std::unique_ptr<http::Stream> upload_;
  std::vector<std::shared_ptr<http::Responder>> logs_;
  int opened_ = 0;
  std::size_t followed_ = 0;
  std::size_t left_to_upload_ = 0;
  std::size_t uploaded_ = 0;
  Handle next_lines_;
};

}  // namespace

Json with_streams(int followers, int upload_mib) { return Traffic().measure(followers, upload_mib); }

}  // namespace rayferry::benchmark
