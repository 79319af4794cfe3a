#pragma once

#include <memory>
#include <string>

#include "kube/client/api.h"

namespace rayferry::kube {

struct Event {
  Json regarding;  // The object; only its type and identity are used.
  bool warning = false;
  std::string reason;
  std::string note;
};

// Sends Events in the background, folding repeats into a series. It never blocks and never fails: when too
// many wait, it drops them.
class EventRecorder {
 public:
  EventRecorder(Api& api, std::string controller, std::string instance);
  ~EventRecorder();
  EventRecorder(const EventRecorder&) = delete;
  EventRecorder& operator=(const EventRecorder&) = delete;

  void record(const Event& event);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::kube
