#pragma once

#include <csignal>
#include <memory>
#include <vector>

#include "base/clock.h"

namespace boost::asio {
class io_context;
}

namespace rayferry::net {

// These are IP addresses as text, with the preferred one first.
using Addresses = std::vector<std::string>;

// The Loop is the real clock, and runs all callbacks on one thread. It must outlive its sockets.
class Loop : public Clock {
 public:
  Loop();
  ~Loop() override;

  Instant now() const override { return Instant::clock::now(); }
  WallTime wall() const override { return WallTime::clock::now(); }
  double random() override;
  Handle after(Duration delay, std::function<void()> callback) override;

  // The callback runs for each of those signals.
  Handle on_signal(std::initializer_list<int> signals, std::function<void()> callback);
  Handle on_stop_signal(std::function<void()> callback) {
    return on_signal({SIGINT, SIGTERM}, std::move(callback));
  }
  // Runs the callback on the loop. This is the only function that another thread may call.
  void post(std::function<void()> callback);
  // Runs callbacks until `done` returns true. It is asked first, and after each callback. This is not
  // reentrant.
  void run_until(const std::function<bool()>& done);

  boost::asio::io_context& io();
  // Runs `work` on a detached thread, and then `done` on the loop.
  Handle off_loop(std::function<void()> work, std::function<void()> done);
  // Each name is looked up on a thread of its own, so a slow name delays only the callers who asked for it.
  Handle resolve(const std::string& host, std::function<void(const Result<Addresses>&)> done);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// This blocks until the name is resolved.
Result<Addresses> look_up(const std::string& host);

}  // namespace rayferry::net
