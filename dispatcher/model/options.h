#pragma once

#include <algorithm>

#include "adapter/kind.h"
#include "dispatcher/model/names.h"
#include "kube/meta/object.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {

enum class Placement { kRanked, kAllAtOnce, kIncremental, kExternal };

// docs/configuration.md describes each of these.
struct Options {
  bool replace_multikueue = false;
  std::string origin;  // If it is empty, the mode decides.
  std::string kueue_namespace = "kueue-system";
  std::vector<adapter::Kind> kinds = adapter::built_in_kinds();
  bool manager_has_no_operator = false;
  std::string trusted_kubeconfig_dir;
  Json access_providers;  // Each has a name, and an execConfig that is like the exec of a kubeconfig.

  Placement placement = Placement::kRanked;
  int incremental_step = 3;
  Duration incremental_round = 5min;

  std::optional<Duration> worker_lost_timeout;  // If it is unset, jobs wait, unless they ask not to.
  Duration gc_interval = 1min;                  // Zero switches the periodic search for orphans off.
  Duration keep_finished = 168h;
  Duration start_timeout = 5min;  // Zero leaves a job where it is, even if it cannot start.
  Duration max_wait = 0s;         // Zero means that there is no limit.
  // A request may still take effect this long after it was sent.
  Duration late_write_window = 2min;

  // This timeout applies to a job that asks to start again when its worker is lost.
  Duration failover_timeout() const { return worker_lost_timeout.value_or(15min); }

  // Returns the values of the origin label that our copies may have. New copies get the first.
  std::vector<std::string> origins() const {
    if (!origin.empty()) return {origin};
    if (replace_multikueue) return {"multikueue", "rayferry"};
    return {"rayferry"};
  }
  bool has_our_origin(const Json& copy) const {
    return std::ranges::count(origins(), kube::label(copy, kueue::kOriginLabel)) > 0;
  }
  bool lacks_operator(const adapter::Kind& kind) const {
    return manager_has_no_operator && !kind.is_native();
  }
  bool serves(std::string_view controller) const {
    return controller == kOurController || (replace_multikueue && controller == kueue::kMultiKueueController);
  }
  // The result is null unless that kind is one of the job kinds in use.
  const adapter::Kind* kind(std::string_view name) const {
    const auto found = std::ranges::find(kinds, name, &adapter::Kind::name);
    return found == kinds.end() ? nullptr : &*found;
  }
};

}  // namespace rayferry::dispatcher
