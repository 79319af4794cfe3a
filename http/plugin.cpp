#include "http/plugin.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/process/args.hpp>
#include <boost/process/async.hpp>
#include <boost/process/child.hpp>
#include <boost/process/env.hpp>
#include <boost/process/exe.hpp>
#include <boost/process/extend.hpp>
#include <boost/process/io.hpp>
#include <boost/process/posix.hpp>
#include <boost/process/search_path.hpp>
#include <csignal>

#include "base/json.h"
#include "base/text.h"

namespace rayferry::http {
namespace {

namespace process = boost::process;
using kubeconfig::ExecPlugin;

constexpr std::size_t kMaxPluginOutputBytes = 1 << 20;

Result<ExecCredential> parse_exec_credential(const std::string& output, const std::string& api_version) {
  const auto parsed = Json::parse(output);
  if (!parsed || (*parsed)["kind"].str() != "ExecCredential") return Error{"did not print an ExecCredential"};
  if ((*parsed)["apiVersion"].str() != api_version)
    return Error{"did not answer in " + printable(api_version)};
  const Json& status = (*parsed)["status"];
  ExecCredential credential{status["token"].str(),
                            {status["clientCertificateData"].str(), status["clientKeyData"].str()}};
  if (credential.identity.certificate.empty() != credential.identity.key.empty()) {
    return Error{"gave only one of clientCertificateData and clientKeyData"};
  }
  if (credential.token.empty() && credential.identity.key.empty())
    return Error{"gave neither a token nor a certificate"};
  if (const Json& expiry = status["expirationTimestamp"]) {
    credential.expiry = parse_time(expiry.str());
    if (!credential.expiry) return Error{"gave an expirationTimestamp that is not an RFC 3339 time"};
  }
  return credential;
}

// A PluginRun is one run of a plugin. It ends when the plugin exits, and not when its output is closed,
// because a daemon that the plugin has started may keep the output open.
class PluginRun : public std::enable_shared_from_this<PluginRun> {
 public:
  PluginRun(net::Loop& loop, ExecPlugin plugin, std::function<void(Result<ExecCredential>)> done)
      : loop_(loop), plugin_(std::move(plugin)), done_(std::move(done)), pipe_(loop.io()) {}
  ~PluginRun() { stop(); }

  void start(Duration timeout) {
    if (const std::error_code error = spawn()) {
      const bool hint = error == std::errc::no_such_file_or_directory && !plugin_.install_hint.empty();
      return finish_after(0s, Error{"cannot be started: " + error.message() +
                                    (hint ? "; " + printable(trim(plugin_.install_hint)) : "")});
    }
    finish_after(timeout, Error{"did not finish in " + format_duration(timeout)});
    read_output();
  }

 private:
  // The plugin inherits standard error, as it does under kubectl.
  std::error_code spawn() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return {errno, std::system_category()};
    const Handle close_write_end([&] { close(ends[1]); });
    pipe_.assign(ends[0]);
    pipe_.non_blocking(true);
    process::environment environment = boost::this_process::environment();
    for (const auto& [name, value] : plugin_.env) environment[name] = value;
    const std::string& command = plugin_.command;
    const std::string program = contains(command, "/") ? command : process::search_path(command).string();
    // Given no program, Boost.Process would run the first argument.
    if (program.empty()) return std::make_error_code(std::errc::no_such_file_or_directory);
    std::error_code error;
    child_ = process::child(
        process::exe = program, process::args = plugin_.args, environment, (process::std_in < process::null),
        process::posix::fd.bind(STDOUT_FILENO, ends[1]), loop_.io(), error,
        process::extend::on_exec_setup =
            [](auto&) {
              setpgid(0, 0);  // With a group of its own, the plugin can be killed together with its children.
              std::signal(SIGPIPE, SIG_DFL);
            },
        // Boost.Process does not wait for a child that fails to start, which would leave a zombie.
        process::extend::on_error =
            [](auto& executor, const std::error_code&) {
              if (executor.pid > 0) waitpid(executor.pid, nullptr, 0);
            },
        process::on_exit =
            [weak = weak_from_this()](int, const std::error_code&) {
              if (const auto self = weak.lock()) self->on_exit();
            });
    child_.detach();
    running_ = !error;
    return error;
  }

  void read_output() {
    std::array<char, 4096> block{};
    boost::system::error_code error;
    while (!error && output_.size() <= kMaxPluginOutputBytes) {
      output_.append(block.data(), pipe_.read_some(boost::asio::buffer(block), error));
    }
    if (output_.size() > kMaxPluginOutputBytes) return finish_after(0s, Error{"wrote more than 1 MiB"});
    if (error != boost::asio::error::would_block) return;
    pipe_.async_wait(boost::asio::posix::stream_descriptor::wait_read,
                     [weak = weak_from_this()](auto cancelled) {
                       if (const auto self = weak.lock(); self && self->running_ && !cancelled)
                         self->read_output();
                     });
  }

  void on_exit() {
    if (!std::exchange(running_, false)) return;
    read_output();
    if (output_.size() <= kMaxPluginOutputBytes) finish_after(0s, result(child_.native_exit_code()));
  }

  Result<ExecCredential> result(int status) const {
    if (WIFSIGNALED(status)) return Error{fmt::format("was ended by signal {}", WTERMSIG(status))};
    if (WEXITSTATUS(status) != 0) return Error{fmt::format("exited with status {}", WEXITSTATUS(status))};
    return parse_exec_credential(output_, plugin_.api_version);
  }

  // This replaces any earlier outcome. The timer also keeps `done_` out of Boost.Process's exit handler, from
  // which another process must not be started.
  void finish_after(Duration delay, Result<ExecCredential> outcome) {
    if (!outcome)
      outcome =
          Error{fmt::format("the credential plugin {} {}", printable(plugin_.command), outcome.error())};
    timer_ = loop_.after(delay, [this, outcome] {
      stop();
      std::exchange(done_, nullptr)(outcome);
    });
  }

  void stop() {
    pipe_.close();
    if (std::exchange(running_, false)) kill(-child_.id(), SIGKILL);
  }

  net::Loop& loop_;
  ExecPlugin plugin_;
  std::function<void(Result<ExecCredential>)> done_;
  boost::asio::posix::stream_descriptor pipe_;
  process::child child_;
  bool running_ = false;
  std::string output_;
  Handle timer_;
};

}  // namespace

Handle run_plugin(net::Loop& loop, const ExecPlugin& plugin, Duration timeout,
                  std::function<void(Result<ExecCredential>)> done) {
  const auto run = std::make_shared<PluginRun>(loop, plugin, std::move(done));
  run->start(timeout);
  return Handle([run] {});
}

}  // namespace rayferry::http
