#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "testing/memory/network.h"

namespace rayferry::memory {

// The link from one process to one host.
struct Link {
  Fabric& fabric;
  std::string process;
  std::string host;
  Faults faults;
  Subscribers<Partition> on_break;
};

// One request and its answer, as the caller experiences them. Destroying it is hanging up.
class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  // Without `on_data`, the whole body comes with `on_end`.
  Exchange(std::shared_ptr<Link> link, http::StreamCallbacks callbacks);
  ~Exchange();
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  void start(http::Request request);

 private:
  class ServerEnd;
  enum class Step { kOpen, kData, kEnd };
  struct Piece {
    Step step;
    http::Response content;
    Instant due;
  };

  void dispatch(http::Request request, Fate fate);
  void forward(http::Request request, Duration delay, bool answered);
  void answer(http::Response response);
  void stream(std::string_view data);
  void lose_answer();
  void fail(std::string error);
  void on_break(Partition partition);
  void fail_after(Duration delay, std::string error);
  void enqueue(Step step, http::Response content, Duration lag = {});
  void arm();
  void deliver(Step step, http::Response content);
  void trace(std::string_view what) const;

  std::shared_ptr<Link> link_;
  Clock& clock_;
  http::StreamCallbacks callbacks_;
  std::string summary_;  // This is set only while tracing.
  std::deque<Piece> inbox_;
  bool deaf_ = false;  // Nothing more from the server will be queued.
  Instant deadline_ = Instant::max();
  std::function<void()> on_abandoned_;
  Handle delivery_, timeout_, breaks_;
};

}  // namespace rayferry::memory
