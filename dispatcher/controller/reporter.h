#pragma once

#include "dispatcher/controller/controller.h"
#include "dispatcher/controller/tracker.h"
#include "kube/client/events.h"

namespace rayferry::dispatcher {

// A Reporter tells the log, the metrics and the job's Events what the controller has done.
class Reporter {
 public:
  // Events are written through `api`.
  Reporter(kube::Api& api, const ControllerOptions& options, const Fleet& fleet, const Tracker& tracker)
      : clock_(api.clock()),
        events_(api, std::string(kOurController), options.identity),
        on_progress_(options.on_progress),
        fleet_(fleet),
        tracker_(tracker) {}

  void report_event(const ObjectRef& ref, const kube::Event& event);
  void report_success(const ObjectRef& ref, const Step& step);
  void report_failure(const ObjectRef& ref, const Step& step, const kube::Reply& reply);

 private:
  Progress progress_of(const ObjectRef& ref, const Step& step) const;

  Clock& clock_;
  kube::EventRecorder events_;
  std::function<void(const Progress&)> on_progress_;
  const Fleet& fleet_;
  const Tracker& tracker_;
};

}  // namespace rayferry::dispatcher
