#include "cli/submit/creation.h"

#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "base/base64.h"
#include "cli/submit/folder.h"
#include "cli/support/client.h"
#include "dispatcher/model/snapshot.h"

namespace rayferry::cli {
namespace {

// A ConfigMap holds at most 1 MiB.
constexpr std::size_t kPartBytes = 1000 << 10;
// The controller waits longer than this for the next part.
constexpr Duration kPartTimeout = 90s;

Json owned_config_map(const kube::Key& key, const kube::Resource& kind, const Json& owner) {
  const Json reference = Json::object({{"apiVersion", kind.api_version()},
                                       {"kind", kind.kind},
                                       {"name", kube::name(owner)},
                                       {"uid", kube::uid(owner)}});
  return Json().set("metadata", Json::object({{"namespace", key.ns},
                                              {"name", key.name},
                                              {"ownerReferences", Json::array({reference})}}));
}

class Creation {
 public:
  Creation(Session& session, const kube::Resource& kind, const Json& job, const std::string& archive)
      : session_(session),
        kind_(kind),
        job_(job),
        archive_(archive),
        parts_(dispatcher::snapshot_parts(job)) {}

  Result<> run() {
    // This request is not interrupted, since only its answer tells whether there is a job to delete.
    const kube::Reply created = session_.call(kube::create(kind_, job_));
    if (created.already_exists())
      return Error{fmt::format("there is a {} {} already; choose another --name, or delete it", kind_.kind,
                               kube::name(job_))};
    if (!created.ok()) {
      const bool is_unclear = created.code == 0 || created.code >= 500;
      return Error{cannot("create the " + kind_.kind + " " + kube::name(job_), created) +
                   (is_unclear ? "; it may exist all the same, so look for it with 'rayferry jobs'" : "")};
    }
    job_ = created.body;
    Result<> stored = parts_.empty() ? Result<>() : store_snapshot();
    if (drew_bar_) std::cerr << '\n';
    if (interrupted_) stored = Error{"interrupted"};
    if (stored) return {};
    const kube::Reply removed = session_.call(kube::remove(kind_, job_));
    if (removed.ok() || removed.absent()) return Error{stored.error() + "; nothing was submitted"};
    return Error{fmt::format("{}; the {} {} is left without its code, so delete it", stored.error(),
                             kind_.kind, kube::name(job_))};
  }

 private:
  Result<> store_snapshot() {
    const std::string snapshot(dispatcher::snapshot_of_part(parts_.front()));
    // Each job applies under a field manager of its own, so any number of them can add themselves at once.
    kube::Request own =
        kube::apply(kube::kConfigMaps, owned_config_map({kube::ns(job_), snapshot}, kind_, job_));
    own.query.emplace_back("fieldManager", "rayferry-" + kube::uid(job_));
    const kube::Reply index = call(kube::for_metadata(own));
    if (!index.ok()) return Error{cannot("store the folder", index)};
    const std::string label = fmt::format("{}={}", dispatcher::kSnapshotLabel, snapshot);
    const kube::Reply stored = call(kube::get_selected(
        kube::kConfigMaps, {.ns = kube::ns(job_), .labels = label, .metadata_only = true}));
    if (!stored.ok()) return Error{cannot("store the folder", stored)};

    const std::vector<Json>& present = stored.body["items"].items();
    for (std::size_t number = 0; number < parts_.size(); ++number) {
      const auto same = std::ranges::find(present, parts_[number], kube::name);
      if (same != present.end() && (*same)["metadata"]["ownerReferences"].find("uid", kube::uid(index.body)))
        continue;
      Json part = owned_config_map({kube::ns(job_), parts_[number]}, kube::kConfigMaps, index.body);
      // A part that has another owner is from a backup, or is about to go with an earlier index.
      if (same != present.end() &&
          call(kube::for_metadata(kube::merge_patch(kube::kConfigMaps, kube::key(part), part))).ok())
        continue;
      if (archive_.empty())
        return Error{"the job's code is no longer on the manager; submit its folder again"};
      show_progress(number * kPartBytes);
      part.set({"metadata", "labels", dispatcher::kSnapshotLabel}, snapshot).set("immutable", true);
      part.set({"binaryData", parts_[number]},
               to_base64(std::string_view(archive_).substr(number * kPartBytes, kPartBytes)));
      const kube::Reply reply = call(kube::for_metadata(kube::create(kube::kConfigMaps, std::move(part))));
      if (!reply.ok() && !reply.already_exists()) return Error{cannot("store the folder", reply)};
    }
    if (drew_bar_) show_progress(archive_.size());
    return {};
  }

  kube::Reply call(kube::Request request) {
    request.timeout = kPartTimeout;
    std::optional<kube::Reply> reply;
    const Handle pending =
        interrupted_
            ? Handle()
            : session_.manager().send(std::move(request), [&](kube::Reply got) { reply = std::move(got); });
    session_.loop().run_until([&] { return reply || interrupted_; });
    return reply.value_or(kube::Reply{});
  }

  void show_progress(std::size_t bytes) {
    constexpr std::size_t kWidth = 30;
    if (isatty(STDERR_FILENO) != 1) return;
    drew_bar_ = true;
    std::cerr << fmt::format("\rUploading [{:<{}}] {} of {}",
                             std::string(kWidth * bytes / archive_.size(), '#'), kWidth, format_mib(bytes),
                             format_mib(archive_.size()));
  }

  Session& session_;
  const kube::Resource& kind_;
  Json job_;
  const std::string& archive_;
  const std::vector<std::string> parts_;
  bool drew_bar_ = false;
  bool interrupted_ = false;
  Handle signals_ = session_.loop().on_signal({SIGINT, SIGTERM, SIGHUP}, [this] { interrupted_ = true; });
};

}  // namespace

std::vector<std::string> part_names(const std::string& archive) {
  const std::string snapshot = dispatcher::snapshot_name(archive);
  std::vector<std::string> names;
  while (names.size() * kPartBytes < archive.size())
    names.push_back(dispatcher::part_name(snapshot, names.size()));
  return names;
}

Result<> create_job(Session& session, const kube::Resource& kind, const Json& job,
                    const std::string& archive) {
  return Creation(session, kind, job, archive).run();
}

}  // namespace rayferry::cli
