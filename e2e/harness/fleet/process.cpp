#include "e2e/harness/fleet/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/text.h"
#include "e2e/harness/fleet/wait.h"

namespace rayferry::fleet {
namespace {

namespace fs = std::filesystem;

int checked(int result, const std::string& what) {
  if (result < 0) throw std::runtime_error(what + ": " + std::strerror(errno));
  return result;
}

int private_descriptor(int descriptor) {
  checked(fcntl(descriptor, F_SETFD, FD_CLOEXEC), "fcntl");
  return descriptor;
}

void redirect(int descriptor, const std::string& path, int flags) {
  const int file = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (file < 0 || dup2(file, descriptor) < 0) _exit(126);
}

// A shell outside our process group waits for the end of a pipe that only we hold, so not even SIGKILL
// leaves the folder behind. It tries twice because dying children may still be writing.
void remove_after_exit(const std::string& folder) {
  int ends[2];
  checked(pipe(ends), "pipe");
  private_descriptor(ends[1]);
  if (checked(fork(), "fork") == 0) {
    setsid();
    dup2(ends[0], STDIN_FILENO);
    redirect(STDOUT_FILENO, "/dev/null", O_WRONLY);
    redirect(STDERR_FILENO, "/dev/null", O_WRONLY);
    execlp("sh", "sh", "-c", R"(read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; })", folder.c_str(),
           nullptr);
    _exit(127);
  }
  close(ends[0]);
}

std::string make_scratch_folder() {
  std::string folder = fs::temp_directory_path() / "rayferry-fleet-XXXXXX";
  checked(mkdtemp(folder.data()) != nullptr ? 0 : -1, folder);
  remove_after_exit(folder);
  return folder;
}

std::string fresh_file(const std::string& content) {
  static int count = 0;
  return write_file(scratch(fmt::format("commands/{}", ++count)), content);
}

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// The child gets its own process group, so that Ctrl-C reaches only the parent and a kill reaches its
// children.
void tie_to(int parent) {
  setpgid(0, 0);
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  if (getppid() != parent) _exit(126);
}

}  // namespace

std::string env(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    checked(access(name.c_str(), X_OK), name);
    return name;
  }
  for (const auto& folder : split(env("KUBEBUILDER_ASSETS") + ":" + env("PATH"), ':')) {
    std::string path = folder + "/" + name;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  throw std::runtime_error(name + " is in neither KUBEBUILDER_ASSETS nor PATH; hack/setup installs it");
}

std::string scratch(const std::string& name) {
  static const std::string folder = make_scratch_folder();
  const fs::path path = folder + "/" + name;
  fs::create_directories(path.parent_path());
  return path;
}

std::string write_file(const std::string& path, const std::string& content) {
  fs::create_directories(fs::path(path).parent_path());
  const std::string draft = fmt::format("{}.{}", path, getpid());
  checked((std::ofstream(draft) << content).flush() ? 0 : -1, path);
  fs::rename(draft, path);
  return path;
}

std::string tail(const std::string& path, int lines) {
  const std::string text = contents(path);
  std::size_t start = text.size();
  for (; start > 0; --start) {
    if (text[start - 1] == '\n' && lines-- == 0) break;
  }
  return text.substr(start);
}

// The socket stays bound and never listens, which leaves a server that sets SO_REUSEADDR free to do so.
int reserve_port() {
  const int holder = private_descriptor(checked(socket(AF_INET, SOCK_STREAM, 0), "socket"));
  const int on = 1;
  checked(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  checked(bind(holder, reinterpret_cast<sockaddr*>(&address), size), "bind");
  checked(getsockname(holder, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  return ntohs(address.sin_port);
}

Process::Process(const Command& command, std::string out, const std::string& err)
    : program_(find_program(command.args.at(0))), out_(std::move(out)) {
  // env(1) sets the variables, since the child of a threaded process may not allocate.
  std::vector<std::string> args{"env"};
  for (const auto& [name, value] : command.env) args.push_back(name + "=" + value);
  args.push_back(program_);
  args.insert(args.end(), command.args.begin() + 1, command.args.end());
  std::vector<char*> argv;
  argv.reserve(args.size() + 1);
  for (auto& arg : args) argv.push_back(arg.data());
  argv.push_back(nullptr);
  const std::string input = command.input.empty() ? "/dev/null" : fresh_file(command.input);

  const int parent = getpid();
  pid_ = checked(fork(), "fork");
  if (pid_ != 0) return;
  tie_to(parent);
  redirect(STDIN_FILENO, input, O_RDONLY);
  redirect(STDOUT_FILENO, out_, O_WRONLY | O_CREAT | O_APPEND);
  redirect(STDERR_FILENO, err.empty() ? out_ : err, O_WRONLY | O_CREAT | O_APPEND);
  execvp(argv[0], argv.data());
  _exit(127);
}

Process::~Process() {
  if (status_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  reap(0);
}

void Process::reap(int options) {
  int status = 0;
  if (status_ || waitpid(pid_, &status, options) != pid_) return;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

bool Process::running() {
  reap(WNOHANG);
  return !status_;
}

void Process::require_running() {
  if (running()) return;
  throw std::runtime_error(fmt::format("{} ended with status {}:\n{}", program_, *status_, tail(out_, 20)));
}

void Process::signal(int number) {
  if (running()) kill(pid_, number);
}

int Process::wait() {
  await(
      program_ + " to end", [&] { return !running(); }, 3 * kTimeout);
  return *status_;
}

int Process::stop(int signal_number) {
  signal(signal_number);
  return wait();
}

std::string Process::output() const { return contents(out_); }

Outcome run(const Command& command) {
  const std::string err = fresh_file("");
  Process process(command, fresh_file(""), err);
  const int status = process.wait();
  return {status, process.output(), contents(err)};
}

}  // namespace rayferry::fleet
