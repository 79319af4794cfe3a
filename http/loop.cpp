#include "http/loop.h"

#include <sys/resource.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <list>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "http/reactor.h"
#include "http/socket.h"
#include "http/waiters.h"

namespace rayferry::http {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Callback = std::function<void()>;

// Any number of timers behind one of the kernel's. Most are cancelled, which costs no system call.
class Timers : public std::enable_shared_from_this<Timers> {
 public:
  explicit Timers(asio::io_context& io) : alarm_(io) {}

  Handle add(Duration delay, Callback callback) {
    const Instant now = Instant::clock::now();
    const Key key{now + std::clamp(delay, Duration::zero(), Instant::max() - now), ++added_};
    pending_.emplace(key, std::move(callback));
    arm();
    return Handle([timers = weak_from_this(), key] {
      // Extracted first, because destroying a callback may cancel other timers.
      if (const auto self = timers.lock()) self->pending_.extract(key);
    });
  }

 private:
  using Key = std::pair<Instant, std::uint64_t>;
  Instant earliest() const { return pending_.empty() ? Instant::max() : pending_.begin()->first.first; }

  void arm() {
    if (posted_) return;
    if (earliest() <= Instant::clock::now()) {
      posted_ = true;
      asio::post(alarm_.get_executor(), [this] { fire(); });
    } else if (earliest() < alarm_time_) {
      alarm_time_ = earliest();
      alarm_.expires_at(alarm_time_);
      alarm_.async_wait([this](error_code cancelled) {
        if (cancelled) return;
        alarm_time_ = Instant::max();
        arm();
      });
    }
  }

  // One at a time, so that sockets get their turn and run_until sees every step.
  void fire() {
    posted_ = false;
    if (earliest() > Instant::clock::now()) return arm();
    const auto due = pending_.extract(pending_.begin());
    arm();
    due.mapped()();
  }

  asio::steady_timer alarm_;
  Instant alarm_time_ = Instant::max();
  bool posted_ = false;
  std::uint64_t added_ = 0;
  std::map<Key, Callback> pending_;
};

// How a thread that may outlive the loop reaches it.
struct Mailbox {
  std::mutex mutex;
  asio::io_context* io = nullptr;
};

struct StopSignals {
  asio::signal_set signals;
  Callback callback;
};

void await_signal(const std::shared_ptr<StopSignals>& stop) {
  stop->signals.async_wait([weak = std::weak_ptr(stop)](error_code cancelled, int) {
    const auto stop = weak.lock();
    if (cancelled || !stop) return;
    await_signal(stop);
    stop->callback();
  });
}

class AsioLoop final : public Reactor {
 public:
  AsioLoop() { mailbox_->io = &io_; }
  ~AsioLoop() override {
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->io = nullptr;
  }

  Instant now() const override { return Instant::clock::now(); }
  WallTime wall() const override { return WallTime::clock::now(); }
  double random() override { return std::uniform_real_distribution<>()(generator_); }
  Handle after(Duration delay, Callback callback) override {
    return timers_->add(delay, std::move(callback));
  }

  Result<std::unique_ptr<Client>> client(const kubeconfig::Connection& connection) override {
    return make_client(*this, connection);
  }

  Result<std::unique_ptr<Server>> serve(const Listen& listen, Handler handler) override {
    return make_server(*this, listen, std::move(handler));
  }

  Handle on_stop_signal(Callback callback) override {
    const std::shared_ptr<StopSignals> stop(new StopSignals{{io_, SIGINT, SIGTERM}, std::move(callback)});
    const auto entry = stops_->insert(stops_->end(), stop);
    await_signal(stop);
    return Handle([weak = std::weak_ptr(stops_), entry] {
      if (const auto stops = weak.lock()) stops->erase(entry);
    });
  }

  void run_until(const std::function<bool()>& done) override {
    while (!done()) io_.run_one();
  }

  asio::io_context& io() override { return io_; }

  Handle off_loop(Callback work, Callback done) override {
    auto wanted = std::make_shared<Callback>(std::move(done));
    std::thread([work = std::move(work), mailbox = mailbox_, weak = std::weak_ptr(wanted)] {
      work();
      const std::lock_guard lock(mailbox->mutex);
      if (mailbox->io == nullptr) return;
      asio::post(*mailbox->io, [weak] {
        if (const auto done = weak.lock()) (*done)();
      });
    }).detach();
    return Handle([wanted] {});
  }

  Handle resolve(const std::string& host, Waiters<Result<Addresses>>::Callback done) override {
    if (is_address(host)) return after(0s, [host, done = std::move(done)] { done(Addresses{host}); });
    const auto [lookup, is_new] = lookups_.try_emplace(host);
    if (is_new) {
      const auto found = std::make_shared<Result<Addresses>>(Addresses{});
      lookup->second.thread =
          off_loop([host, found] { *found = look_up(host); },
                   [this, host, found] { lookups_.extract(host).mapped().waiters.notify(*found); });
    }
    return lookup->second.waiters.add(std::move(done));
  }

 private:
  struct Lookup {
    Waiters<Result<Addresses>> waiters;
    Handle thread;
  };
  using Stops = std::list<std::shared_ptr<StopSignals>>;

  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> never_idle_{io_.get_executor()};
  std::shared_ptr<Timers> timers_ = std::make_shared<Timers>(io_);
  std::shared_ptr<Stops> stops_ = std::make_shared<Stops>();
  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::map<std::string, Lookup> lookups_;
  std::mt19937_64 generator_{std::random_device()()};
};

// Every watch holds a socket.
void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  constexpr rlim_t kPlenty = 65536;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kPlenty));
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

std::unique_ptr<Loop> Loop::create() {
  std::signal(SIGPIPE, SIG_IGN);
  raise_open_file_limit();
  return std::make_unique<AsioLoop>();
}

}  // namespace rayferry::http
