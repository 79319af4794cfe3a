#pragma once

#include "dispatcher/controller/controller.h"

namespace rayferry::server {

// No label of these metrics names a job, and a series is removed with its cluster or queue.
class Metrics {
 public:
  explicit Metrics(bool leader_elect);
  ~Metrics();

  void count(const dispatcher::Progress& progress);
  void count_request(const std::string& cluster, std::string_view method, int code);
  // Returns Prometheus' text format. `controller` is null while the process starts.
  std::string scrape(const dispatcher::Controller* controller, WallTime now);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rayferry::server
