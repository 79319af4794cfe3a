#include "http/plugin.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <system_error>

#include "base/json.h"

namespace rayferry::http {
namespace {

using kubeconfig::ExecPlugin;

constexpr std::size_t kOutputLimit = 1 << 20;

std::vector<std::string> environment_for(const ExecPlugin& plugin) {
  std::map<std::string, std::string> by_name;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    by_name[text.substr(0, text.find('='))] = text;
  }
  for (const auto& [name, value] : plugin.env) by_name[name] = name + "=" + value;
  std::vector<std::string> entries;
  entries.reserve(by_name.size());
  for (auto& [name, entry] : by_name) entries.push_back(std::move(entry));
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

// A running plugin, in a process group of its own. It is reaped last, so that its id is safe to signal.
class Process {
 public:
  Process() = default;
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    if (output_ >= 0) close(output_);
    if (id_ > 0) waitpid(id_, nullptr, 0);
  }

  // Returns an errno, or 0. Standard error is inherited, as under kubectl.
  int start(const ExecPlugin& plugin) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    output_ = ends[0];
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    sigset_t ignored_here;
    sigemptyset(&ignored_here);
    sigaddset(&ignored_here, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored_here);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

    std::vector<std::string> words = plugin.args;
    words.insert(words.begin(), plugin.command);
    std::vector<std::string> environment = environment_for(plugin);
    const int error = posix_spawnp(&id_, plugin.command.c_str(), &files, &attributes,
                                   pointers_to(words).data(), pointers_to(environment).data());
    if (error != 0) id_ = 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    return error;
  }

  // Blocks until the plugin has exited; not until its output closes, which a daemon that it left may prevent.
  Result<std::string> collect() {
    std::string output;
    siginfo_t exit{};
    for (bool exited = false; !exited;) {
      exited = waitid(P_PID, id_, &exit, WEXITED | WNOWAIT | WNOHANG) != 0 || exit.si_pid != 0;
      while (output.size() <= kOutputLimit && read_into(output, exited ? 0 : 20)) {
      }
      if (output.size() > kOutputLimit) {
        kill();
        return Error{"wrote more than 1 MiB"};
      }
    }
    if (exit.si_code != CLD_EXITED) return Error{fmt::format("was ended by signal {}", exit.si_status)};
    if (exit.si_status != 0) return Error{fmt::format("exited with status {}", exit.si_status)};
    return output;
  }

  void kill() const { ::kill(-id_, SIGKILL); }

 private:
  bool read_into(std::string& output, int wait_milliseconds) {
    pollfd readable{.fd = output_, .events = POLLIN};
    if (poll(&readable, 1, wait_milliseconds) <= 0) return false;
    std::array<char, 4096> buffer{};
    const ssize_t size = read(output_, buffer.data(), buffer.size());
    if (size <= 0) {
      close(std::exchange(output_, -1));  // From now on, poll only waits.
      return false;
    }
    output.append(buffer.data(), size);
    return true;
  }

  pid_t id_ = 0;
  int output_ = -1;
};

Result<Grant> parse_grant(const std::string& output, const std::string& api_version) {
  const auto parsed = Json::parse(output);
  if (!parsed || (*parsed)["kind"].str() != "ExecCredential") return Error{"did not print an ExecCredential"};
  if ((*parsed)["apiVersion"].str() != api_version)
    return Error{"did not answer in " + printable(api_version)};
  const Json& status = (*parsed)["status"];
  Grant grant{status["token"].str(), {status["clientCertificateData"].str(), status["clientKeyData"].str()}};
  if (grant.identity.certificate.empty() != grant.identity.key.empty()) {
    return Error{"gave only one of clientCertificateData and clientKeyData"};
  }
  if (grant.token.empty() && grant.identity.key.empty())
    return Error{"gave neither a token nor a certificate"};
  if (const Json& expiry = status["expirationTimestamp"]) {
    grant.expiry = parse_time(expiry.str());
    if (!grant.expiry) return Error{"gave an expirationTimestamp that is not an RFC 3339 time"};
  }
  return grant;
}

class Run {
 public:
  Run(Reactor& reactor, const ExecPlugin& plugin, Duration time_limit,
      std::function<void(Result<Grant>)> done)
      : command_(printable(plugin.command)), done_(std::move(done)) {
    const auto process = std::make_shared<Process>();
    if (const int error = process->start(plugin); error != 0) {
      std::string cause = "cannot be started: " + std::generic_category().message(error);
      if (error == ENOENT && !plugin.install_hint.empty())
        cause += "; " + printable(trim(plugin.install_hint));
      deadline_ = reactor.after(0s, [this, cause] { finish(Error{cause}); });
      return;
    }
    running_ = process;
    deadline_ = reactor.after(time_limit, [this, time_limit] {
      finish(Error{"did not finish in " + format_duration(time_limit)});
    });
    const auto output = std::make_shared<Result<std::string>>(std::string());
    thread_ = reactor.off_loop([process, output] { *output = process->collect(); },
                               [this, output, version = plugin.api_version] {
                                 running_.reset();
                                 finish(*output ? parse_grant(**output, version) : Error{output->error()});
                               });
  }
  ~Run() { stop(); }

 private:
  void stop() {
    deadline_ = {};
    thread_ = {};
    if (const auto process = std::exchange(running_, {}).lock()) process->kill();
  }

  // May destroy this object.
  void finish(Result<Grant> grant) {
    stop();
    if (!grant) grant = Error{fmt::format("the credential plugin {} {}", command_, grant.error())};
    std::exchange(done_, nullptr)(std::move(grant));
  }

  std::string command_;
  std::function<void(Result<Grant>)> done_;
  std::weak_ptr<Process> running_;
  Handle deadline_;
  Handle thread_;
};

}  // namespace

Handle run_plugin(Reactor& reactor, const ExecPlugin& plugin, Duration time_limit,
                  std::function<void(Result<Grant>)> done) {
  return Handle([run = std::make_shared<Run>(reactor, plugin, time_limit, std::move(done))] {});
}

}  // namespace rayferry::http
