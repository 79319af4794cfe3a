#include "net/loop.h"

#include <sys/resource.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "base/text.h"
#include "kubeconfig/address.h"
#include "net/waiters.h"

namespace rayferry::net {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Callback = std::function<void()>;

// A pending operation is owned by its Asio handler, and only observed by its Handle, which may outlive the
// loop.
template <typename Source>
struct Pending {
  Source source;
  Callback callback;  // This is null once the operation is cancelled.
};
using Timer = Pending<asio::steady_timer>;
using Signals = Pending<asio::signal_set>;

// A detached thread may outlive the loop, so it reaches the loop only through this Mailbox.
struct Mailbox {
  std::mutex mutex;
  asio::io_context* io = nullptr;
};

void await_signal(const std::shared_ptr<Signals>& awaited) {
  awaited->source.async_wait([awaited](error_code, int) {
    // The callback is copied, because it may cancel its own handle.
    const Callback callback = awaited->callback;
    if (!callback) return;
    await_signal(awaited);
    callback();
  });
}

template <typename Source>
Handle handle_for(const std::shared_ptr<Pending<Source>>& operation) {
  return Handle([weak = std::weak_ptr(operation)] {
    const auto pending = weak.lock();
    if (!pending) return;
    pending->source.cancel();
    if constexpr (std::is_same_v<Source, asio::signal_set>) pending->source.clear();
    std::exchange(pending->callback, nullptr);
  });
}

// Under HTTP/1.1 every watch holds a socket, so the usual limit of 1024 open files is too low for a large
// fleet.
void raise_open_file_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  constexpr rlim_t kWantedFiles = 65536;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, kWantedFiles));
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

struct Loop::State {
  struct Lookup {
    Waiters<Result<Addresses>> waiters;
    Handle thread;
  };

  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> never_idle{io.get_executor()};
  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
  std::map<std::string, Lookup> lookups;
  std::mt19937_64 generator{std::random_device()()};
};

Loop::Loop() : state_(std::make_unique<State>()) {
  std::signal(SIGPIPE, SIG_IGN);
  raise_open_file_limit();
  state_->mailbox->io = &io();
}

Loop::~Loop() {
  const std::lock_guard lock(state_->mailbox->mutex);
  state_->mailbox->io = nullptr;
}

double Loop::random() { return std::uniform_real_distribution<>()(state_->generator); }
asio::io_context& Loop::io() { return state_->io; }

Handle Loop::after(Duration delay, Callback callback) {
  const std::shared_ptr<Timer> timer(new Timer{asio::steady_timer(io(), delay), std::move(callback)});
  const auto fire = [timer](error_code = {}) {
    if (const Callback due = std::exchange(timer->callback, nullptr)) due();
  };
  // Posting needs no system call, and keeps the callbacks that are due at once in order.
  delay > 0s ? timer->source.async_wait(fire) : asio::post(io(), fire);
  return handle_for(timer);
}

Handle Loop::on_signal(std::initializer_list<int> signals, Callback callback) {
  const std::shared_ptr<Signals> awaited(new Signals{asio::signal_set(io()), std::move(callback)});
  for (const int signal : signals) awaited->source.add(signal);
  await_signal(awaited);
  return handle_for(awaited);
}

void Loop::post(Callback callback) { asio::post(io(), std::move(callback)); }

void Loop::run_until(const std::function<bool()>& done) {
  while (!done()) io().run_one();
}

Handle Loop::off_loop(Callback work, Callback done) {
  auto wanted = std::make_shared<Callback>(std::move(done));
  std::thread([work = std::move(work), mailbox = state_->mailbox, weak = std::weak_ptr(wanted)] {
    work();
    const std::lock_guard lock(mailbox->mutex);
    if (mailbox->io == nullptr) return;
    asio::post(*mailbox->io, [weak] {
      if (const auto done = weak.lock()) (*done)();
    });
  }).detach();
  return Handle([wanted] {});
}

Handle Loop::resolve(const std::string& host, Waiters<Result<Addresses>>::Callback done) {
  if (kubeconfig::is_ip_address(host))
    return after(0s, [host, done = std::move(done)] { done(Addresses{host}); });
  const auto [lookup, is_new] = state_->lookups.try_emplace(host);
  if (is_new) {
    const auto found = std::make_shared<Result<Addresses>>();
    lookup->second.thread =
        off_loop([host, found] { *found = look_up(host); },
                 [this, host, found] { state_->lookups.extract(host).mapped().waiters.notify(*found); });
  }
  return lookup->second.waiters.add(std::move(done));
}

Result<Addresses> look_up(const std::string& host) try {
  asio::io_context io;
  Addresses addresses;
  for (const auto& entry : asio::ip::tcp::resolver(io).resolve(host, "", asio::ip::tcp::resolver::flags())) {
    addresses.push_back(entry.endpoint().address().to_string());
  }
  return addresses;
} catch (const boost::system::system_error& failure) {
  return Error{"cannot resolve " + printable(host) + ": " + failure.code().message()};
}

}  // namespace rayferry::net
