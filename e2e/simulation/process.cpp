#include "e2e/simulation/process.h"

#include <deque>
#include <stdexcept>

#include "base/text.h"

namespace rayferry::simulation {
namespace {

// The gate holds callbacks back while it is closed, and then lets them through in order, one per step.
class PauseGate {
 public:
  explicit PauseGate(Clock& clock) : clock_(clock) {}

  bool closed() const { return closed_; }
  void set_closed(bool closed) {
    closed_ = closed;
    release();
  }

  // Wraps `callback` so that it waits at the gate, and is dropped if `wanted` expires meanwhile.
  template <typename... Args>
  std::function<void(Args...)> guard(std::weak_ptr<void> wanted, std::function<void(Args...)> callback) {
    if (!callback) return {};
    return [this, wanted = std::move(wanted), callback = std::move(callback)](Args... args) {
      if (!closed_ && held_.empty()) return callback(std::move(args)...);
      held_.emplace_back([wanted, callback, ... args = kept(args)] {
        if (!wanted.expired()) callback(args...);
      });
    };
  }

 private:
  static std::string kept(std::string_view piece) { return std::string(piece); }
  static http::Response kept(const http::Response& response) { return response; }

  void release() {
    if (closed_ || held_.empty()) return;
    timer_ = clock_.after({}, [this] {
      if (closed_) return;
      const auto next = std::move(held_.front());
      held_.pop_front();
      release();
      next();
    });
  }

  Clock& clock_;
  bool closed_ = false;
  std::deque<std::function<void()>> held_;
  Handle timer_;
};

// Returns a handle that owns `inner`.
Handle keeping(std::shared_ptr<Handle> inner) {
  return Handle([inner = std::move(inner)] {});
}

class PausableClient : public http::Client {
 public:
  PausableClient(PauseGate& gate, std::unique_ptr<http::Client> client, Clock& clock,
                 std::optional<Instant>& watching)
      : gate_(gate), client_(std::move(client)), clock_(clock), watching_(watching) {}

  Handle send(http::Request request, std::function<void(http::Response)> done) override {
    return stream(std::move(request), {.on_end = std::move(done)});
  }

  Handle stream(http::Request request, http::StreamCallbacks callbacks) override {
    if (contains(request.target, "/workloads?") && contains(request.target, "watch=true")) {
      callbacks.on_open = [this, next = std::move(callbacks.on_open)] {
        watching_ = clock_.now();
        next();
      };
      callbacks.on_end = [this, next = std::move(callbacks.on_end)](http::Response response) {
        watching_.reset();
        next(std::move(response));
      };
    }
    const auto exchange = std::make_shared<Handle>();
    *exchange = client_->stream(std::move(request), {gate_.guard(exchange, std::move(callbacks.on_open)),
                                                     gate_.guard(exchange, std::move(callbacks.on_data)),
                                                     gate_.guard(exchange, std::move(callbacks.on_end))});
    return Handle([weak = std::weak_ptr(open_), id = open_->emplace(++last_id_, exchange).first->first] {
      if (const auto open = weak.lock()) open->extract(id);
    });
  }

 private:
  using Exchanges = std::map<std::uint64_t, std::shared_ptr<Handle>>;

  PauseGate& gate_;
  std::unique_ptr<http::Client> client_;
  Clock& clock_;
  std::optional<Instant>& watching_;
  std::shared_ptr<Exchanges> open_ = std::make_shared<Exchanges>();
  std::uint64_t last_id_ = 0;
};

}  // namespace

// All that reaches the process from outside comes through one gate.
class Process::Machine : public Clock, public http::Network {
 public:
  Machine(Clock& clock, http::Network& network) : gate(clock), clock_(clock), network_(network) {}

  Instant now() const override { return clock_.now(); }
  WallTime wall() const override { return clock_.wall(); }
  double random() override { return clock_.random(); }
  Handle after(Duration delay, std::function<void()> callback) override {
    const auto timer = std::make_shared<Handle>();
    *timer = clock_.after(delay, gate.guard(timer, std::move(callback)));
    return keeping(timer);
  }

  Result<std::unique_ptr<http::Client>> client(const kubeconfig::Connection& connection) override {
    auto inner = network_.client(connection);
    if (!inner) return inner;
    return std::unique_ptr<http::Client>(
        std::make_unique<PausableClient>(gate, std::move(*inner), clock_, watching_[connection.server.host]));
  }

  // A cluster that answers, but on which no watch of Workloads lasts, is like one whose storage has failed.
  bool sees_workloads_on(const std::string& host) const {
    const auto since = watching_.find(host);
    return since != watching_.end() && since->second && *since->second + 1s < now();
  }

  PauseGate gate;

 private:
  std::map<std::string, std::optional<Instant>>
      watching_;  // This tells since when each host has been watched.
  Clock& clock_;
  http::Network& network_;
};

Process::Process(memory::Fabric& fabric, dispatcher::Options options,
                 dispatcher::ControllerOptions controller)
    : name(controller.identity),
      network(fabric, name),
      machine_(std::make_unique<Machine>(fabric.clock(), network)),
      environment_{.clock = *machine_,
                   .network = *machine_,
                   .host = {.getenv = [](const std::string&) { return std::string(); },
                            .exists = [](const std::string&) { return false; },
                            .read_file = [](const std::string&) { return Error{"no such file"}; },
                            .real_path = [](const std::string& path) { return path; }},
                   .manager = {.server = {"https", "manager", 443}},
                   .options = std::move(options),
                   .on_reply = [this](const std::string& cluster, std::string_view, int code) {
                     if (code / 100 == 2 && machine_->sees_workloads_on(cluster)) on_contact.notify(cluster);
                   }} {
  auto created = dispatcher::Controller::create(environment_, std::move(controller));
  if (!created) throw std::runtime_error(created.error());
  controller_ = std::move(*created);
}

Process::~Process() = default;

void Process::pause() { machine_->gate.set_closed(true); }
void Process::resume() { machine_->gate.set_closed(false); }
bool Process::paused() const { return machine_->gate.closed(); }

}  // namespace rayferry::simulation
