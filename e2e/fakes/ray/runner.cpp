#include "e2e/fakes/ray/runner.h"

#include <fmt/core.h>

#include "base/yaml.h"

namespace rayferry::ray {
namespace {

using fakes::Outcome;

constexpr Duration kPollInterval = 250ms;

struct Mount {
  std::string config_map;
  std::string path;
  Json items;  // If this is empty, every key is mounted under its own name.
};

std::vector<Mount> config_map_mounts(const Json& job) {
  const Json& head = job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"];
  std::vector<Mount> mounts;
  for (const Json& mount : head["containers"].item(0)["volumeMounts"].items()) {
    const Json& source = head["volumes"].find("name", mount["name"].str())["configMap"];
    if (source) mounts.push_back({source["name"].str(), mount["mountPath"].str(), source["items"]});
  }
  return mounts;
}

}  // namespace

// One run of a job, through the dashboard's job API as KubeRay does it.
class RealRunner::Submission {
 public:
  Submission(RealRunner& runner, const Json& job, std::function<void(fakes::Exit)> done)
      : runner_(runner),
        ray_(runner.ray_),
        job_(job),
        // Ray refuses an id that it has seen, where KubeRay would have made a fresh cluster.
        id_(fmt::format("{}-{}", kube::name(job), ++runner.submissions_)),
        entrypoint_(job["spec"]["entrypoint"].str()),
        mounts_(config_map_mounts(job)),
        log_(runner.kubelet_.run(output_pod(job))),
        done_(std::move(done)) {
    soon([this] { mount(); });
  }

  void stop() {
    step_ = {};
    log_->close();
    if (done_)
      runner_.stops_.push_back(ray_->dashboard().send({"POST", path() + "/stop"}, [](const auto&) {}));
  }

 private:
  std::string path() const { return "/api/jobs/" + id_; }
  void soon(std::function<void()> next) { step_ = fleet::loop().after(kPollInterval, std::move(next)); }

  // Repeats the request for as long as Ray lives and is not ready for it.
  void ask(const http::Request& request, const std::function<void(const Json&)>& next) {
    step_ = ray_->dashboard().send(request, [this, request, next](const http::Response& response) {
      const auto body = Json::parse(response.body);
      if (response.status == 200 && body) return next(*body);
      if (response.status / 100 == 4) return fail(response.body);
      if (const std::string failure = ray_->failure(); !failure.empty()) return fail(failure);
      soon([this, request, next] { ask(request, next); });
    });
  }

  // With no container to mount a ConfigMap in, its files go elsewhere, and the entrypoint is pointed there.
  void mount() {
    if (mounts_.empty()) return submit();
    const auto request = kube::get(kube::kConfigMaps, {kube::ns(job_), mounts_.back().config_map});
    step_ = runner_.cluster_.cluster().api().send(request, [this](const kube::Reply& reply) {
      if (!reply.ok()) return fail(reply.error);
      const Mount& last = mounts_.back();
      const std::string folder = fmt::format("{}/{}/{}/", ray_->folder(), id_, last.config_map);
      for (const auto& [key, text] : reply.body["data"].members()) {
        const Json& item = last.items.find("key", key);
        fleet::write_file(folder + (item ? item["path"].str() : key), text.str());
      }
      const auto [before, after] = cut(entrypoint_, last.path);
      if (before.size() < entrypoint_.size()) entrypoint_ = fmt::format("{}{}{}", before, folder, after);
      mounts_.pop_back();
      mount();
    });
  }

  void submit() {
    const auto environment = parse_yaml(job_["spec"]["runtimeEnvYAML"].str());
    if (!environment) return fail("runtimeEnvYAML: " + environment.error());
    const Json body =
        Json::object({{"entrypoint", entrypoint_}, {"submission_id", id_}, {"runtime_env", *environment}});
    ask({.method = "POST", .target = "/api/jobs/", .body = body.dump(), .timeout = 5min},
        [this](const Json&) { poll(); });
  }

  // The state comes first, so that the log of a job that has ended is whole.
  void poll() {
    ask({.target = path()}, [this](const Json& state) {
      ask({.target = path() + "/logs"}, [this, state](const Json& answer) {
        const std::string_view text = answer["logs"].str();
        log_->write(text.substr(std::min(text.size(), log_->text().size())));
        const std::string& message = state["message"].str();
        if (state["status"] == "SUCCEEDED") return end({Outcome::kSucceeded, message});
        if (state["status"] == "STOPPED") return end({Outcome::kStopped, message});
        if (state["status"] == "FAILED") return end({Outcome::kFailed, message});
        soon([this] { poll(); });
      });
    });
  }

  void fail(const std::string& why) {
    log_->write(why + "\n");
    end({Outcome::kFailed, why});
  }

  // Like KubeRay, it tells of the end some time after the output has shown it.
  void end(const fakes::Exit& exit) {
    log_->close();
    step_ = fleet::loop().after(1s, [this, exit] { std::exchange(done_, nullptr)(exit); });
  }

  RealRunner& runner_;
  std::shared_ptr<Ray> ray_;
  Json job_;
  std::string id_;
  std::string entrypoint_;
  std::vector<Mount> mounts_;  // These have yet to be made.
  std::shared_ptr<ContainerLog> log_;
  std::function<void(fakes::Exit)> done_;
  Handle step_;
};

RealRunner::RealRunner(fleet::LocalCluster& cluster, const std::string& program)
    : cluster_(cluster), program_(fleet::find_program(program)), kubelet_(cluster) {
  cluster_.restart_operators(this);
}

RealRunner::~RealRunner() { cluster_.restart_operators(nullptr); }

Handle RealRunner::run(const Json& ray_job, std::function<void(fakes::Exit)> done) {
  if (!ray_ || !ray_->failure().empty()) ray_ = std::make_shared<Ray>(program_);
  return Handle(
      [submission = std::make_shared<Submission>(*this, ray_job, std::move(done))] { submission->stop(); });
}

}  // namespace rayferry::ray
