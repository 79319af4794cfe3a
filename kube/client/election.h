#pragma once

#include <functional>
#include <memory>
#include <string>

#include "kube/client/api.h"

namespace rayferry::kube {

struct ElectionOptions {
  Key lease;
  std::string identity;  // Unique to this process.
  // Called with true on winning, and with false when renewal misses its deadline or another holder shows.
  // After a loss the election goes on. It may resign, but must not destroy the election.
  std::function<void(bool leading)> on_change;
};

// Leader election on a Lease. A standby watches the Lease, so it takes over at once from a leader that
// resigns. Give it an Api of its own, so that renewals wait behind nothing.
class Election {
 public:
  Election(Api& api, ElectionOptions options);
  ~Election();
  Election(const Election&) = delete;
  Election& operator=(const Election&) = delete;

  // Judged by the clock, so it is false after a pause even before any timer has fired.
  bool leading() const;
  // Stops campaigning and frees the Lease if it is ours. Calls back within two seconds, whatever happens.
  void resign(std::function<void()> done);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::kube
