#pragma once

#include <functional>
#include <memory>

#include "base/clock.h"
#include "http/client.h"
#include "http/server.h"

namespace rayferry::http {

// The real clock and the real network, on one thread. It must outlive its clients and servers.
class Loop : public Clock, public Network {
 public:
  static std::unique_ptr<Loop> create();

  virtual Result<std::unique_ptr<Server>> serve(const Listen& listen, Handler handler) = 0;
  // For SIGINT and SIGTERM.
  virtual Handle on_stop_signal(std::function<void()> callback) = 0;
  // Runs callbacks until `done` holds; it is asked first, and after each callback. Not reentrant.
  virtual void run_until(const std::function<bool()>& done) = 0;
};

}  // namespace rayferry::http
