#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "dispatcher/controller/controller.h"

namespace rayferry::cli {

// What Prometheus is told. No label names a job or a namespace, and series go with their cluster or queue.
class Metrics {
 public:
  explicit Metrics(bool leader_elect);
  ~Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;

  void count(const dispatcher::Progress& progress);
  void count_request(const std::string& cluster, std::string_view method, int code);
  // In the text format. `controller` is null while the process starts.
  std::string scrape(const dispatcher::Controller* controller);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::cli
