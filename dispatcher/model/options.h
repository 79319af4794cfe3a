#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "adapter/kind.h"
#include "dispatcher/model/names.h"
#include "kube/meta/object.h"
#include "kueue/names.h"

namespace rayferry::dispatcher {

enum class Placement { kRanked, kAllAtOnce, kIncremental, kExternal };

struct Options {
  bool replace_multikueue = false;
  std::string origin;  // Empty: that of the mode.
  std::string kueue_namespace = "kueue-system";
  std::vector<adapter::Kind> kinds = adapter::built_in_kinds();
  bool manager_has_no_operator = false;
  std::string trusted_kubeconfig_dir;

  Placement placement = Placement::kRanked;
  int incremental_step = 3;
  Duration incremental_round = 5min;

  std::optional<Duration> worker_lost_timeout;  // Unset: jobs wait, unless they ask not to.
  Duration gc_interval = 1min;                  // 0: no sweep.
  Duration keep_finished = 168h;
  Duration max_wait = 0s;  // 0: no limit.
  // How long after it was sent a request may still take effect.
  Duration late_write_window = 2min;

  // For a job that asks to start again when its worker is lost.
  Duration failover_timeout() const { return worker_lost_timeout.value_or(15min); }

  // The values of the origin label that make a copy ours. New copies get the first.
  std::vector<std::string> origins() const {
    if (!origin.empty()) return {origin};
    if (replace_multikueue) return {"multikueue", "rayferry"};
    return {"rayferry"};
  }
  bool owns(const Json& copy) const {
    return std::ranges::count(origins(), kube::label(copy, kueue::kOriginLabel)) > 0;
  }
  bool lacks_operator(const adapter::Kind& kind) const {
    return manager_has_no_operator && !kind.is_native();
  }
  bool serves(std::string_view controller) const {
    return controller == kOurController || (replace_multikueue && controller == kueue::kMultiKueueController);
  }
};

}  // namespace rayferry::dispatcher
