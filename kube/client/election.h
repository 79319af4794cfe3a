#pragma once

#include "kube/client/api.h"

namespace rayferry::kube {

struct ElectionOptions {
  Key lease;
  std::string identity;  // This must be unique to the process.
  // This is called with true when the process wins, and with false when a renewal misses its deadline or
  // another holder appears. After a loss the process goes on campaigning. The callback may resign, but must
  // not destroy the Election.
  std::function<void(bool leading)> on_change;
};

// An Election elects a leader through a Lease. A standby watches the Lease, so it takes over at once from a
// leader that resigns. Give it an Api of its own, so that renewals never wait behind other requests.
class Election {
 public:
  Election(Api& api, ElectionOptions options);
  ~Election();

  // This consults the clock, so it is false after the process was paused, even before any timer has fired.
  bool leading() const;
  // Stops campaigning, and releases the Lease if this process holds it. `done` always runs within two
  // seconds.
  void resign(std::function<void()> done);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::kube
