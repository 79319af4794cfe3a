#pragma once

#include "kube/client/api.h"
#include "kube/meta/object.h"

namespace rayferry::kube {

// An EventRecorder sends Events in the background, and folds repeats into a series. It never blocks and never
// fails: when too many Events are waiting, it drops new ones.
class EventRecorder {
 public:
  EventRecorder(Api& api, std::string controller, std::string instance);
  ~EventRecorder();

  void record(const Event& event);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::kube
