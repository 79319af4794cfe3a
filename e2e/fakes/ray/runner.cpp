#include "e2e/fakes/ray/runner.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "base/base64.h"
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

std::string replace_all(std::string text, std::string_view part, const std::string& other) {
  for (std::size_t at = 0; (at = text.find(part, at)) != text.npos; at += other.size())
    text.replace(at, part.size(), other);
  return text;
}

std::string shell_word(const std::string& text) { return "'" + replace_all(text, "'", R"('\'')") + "'"; }

// With no containers to mount volumes in, a head pod's files go below a folder, and its paths are pointed
// there.
struct PodOnHost {
  PodOnHost(Json head, std::string folder) : pod(std::move(head)), root(std::move(folder)) {
    std::vector<Json> containers = pod["spec"]["initContainers"].items();
    containers.push_back(pod["spec"]["containers"].item(0));
    for (const Json& container : containers) {
      for (const Json& mount : container["volumeMounts"].items())
        add(mount["mountPath"].str(), mount["name"].str());
    }
  }

  void add(const std::string& path, const std::string& name) {
    if (!paths.insert(path).second) return;
    std::filesystem::create_directories(root + path);
    const Json& volume = pod["spec"]["volumes"].find("name", name);
    std::vector<Json> sources = volume["projected"]["sources"].items();
    sources.push_back(volume);
    for (const Json& source : sources) {
      if (const Json& map = source["configMap"])
        mounts.push_back({map["name"].str(), root + path + "/", map["items"]});
    }
    for (const Json& item : volume["downwardAPI"]["items"].items()) {
      const std::string_view key = cut(cut(item["fieldRef"]["fieldPath"].str(), "['").second, "']").first;
      fleet::write_file(root + path + "/" + item["path"].str(), kube::annotation(pod, key));
    }
  }

  std::string relocated(std::string text) const {
    for (const std::string& path : paths) text = replace_all(std::move(text), path, root + path);
    return text;
  }

  // Returns a script that runs the init containers, and then the entrypoint as the Ray container would.
  std::string script(const std::string& entrypoint) const {
    std::string steps;
    for (const Json& init : pod["spec"]["initContainers"].items()) {
      for (const Json& word : init["command"].items()) steps += shell_word(word.str()) + " ";
      if (init["command"]) steps += "&& ";
    }
    const Json& ray = pod["spec"]["containers"].item(0);
    if (ray["workingDir"]) steps += "cd " + shell_word(ray["workingDir"].str()) + " && ";
    for (const Json& variable : ray["env"].items())
      steps += "export " +
               shell_word(variable["name"].str() + "=" + replace_all(variable["value"].str(), "$$", "$")) +
               " && ";
    return relocated(steps + entrypoint);
  }

  Json pod;
  std::string root;
  std::set<std::string> paths;
  std::vector<Mount> mounts;  // These have yet to be made.
};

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
        head_(job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"], ray_->folder() + "/" + id_),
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

  void mount() {
    if (head_.mounts.empty()) return submit();
    const auto request = kube::get(kube::kConfigMaps, {kube::ns(job_), head_.mounts.back().config_map});
    step_ = runner_.cluster_.cluster().api().send(request, [this](const kube::Reply& reply) {
      if (!reply.ok()) return fail(reply.error);
      const Mount& last = head_.mounts.back();
      const auto put = [&](const std::string& key, const std::string& content) {
        const Json& item = last.items.find("key", key);
        fleet::write_file(last.path + (item ? item["path"].str() : key), content);
      };
      for (const auto& [key, text] : reply.body["data"].members()) put(key, text.str());
      for (const auto& [key, bytes] : reply.body["binaryData"].members())
        put(key, from_base64(bytes.str()).value());
      head_.mounts.pop_back();
      mount();
    });
  }

  void submit() {
    const auto environment = parse_yaml(head_.relocated(job_["spec"]["runtimeEnvYAML"].str()));
    if (!environment) return fail("runtimeEnvYAML: " + environment.error());
    const Json body = Json::object({{"entrypoint", head_.script(job_["spec"]["entrypoint"].str())},
                                    {"submission_id", id_},
                                    {"runtime_env", *environment}});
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
  PodOnHost head_;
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
