#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <string>
#include <vector>

// The machine: files, ports and child processes. Failures are thrown as std::runtime_error.
namespace rayferry::fleet {

// Returns an empty text if the variable is unset.
std::string env(const char* name);
// Looks in KUBEBUILDER_ASSETS, and then in PATH. A name with a slash is taken as a path.
std::string find_program(const std::string& name);

// Returns a path in a temporary folder that is removed when this process ends, however it ends.
std::string scratch(const std::string& name);
// Makes the folders on the way, replaces the file in one step, and returns `path`.
std::string write_file(const std::string& path, const std::string& content);
// Returns the last lines of a file, or an empty text if there is no such file.
std::string tail(const std::string& path, int lines);

// Returns a loopback port that the system gives to nobody else while this process lives, so that a server can
// return to it.
int reserve_port();

struct Command {
  std::vector<std::string> args;
  std::map<std::string, std::string> env;  // These are added to the inherited environment.
  std::string input;
};

// A child that is killed when this object goes, or this process does. Waiting for it keeps the loop running.
class Process {
 public:
  // Output is appended to the file `out`; errors go there too unless `err` is given.
  Process(const Command& command, std::string out, const std::string& err = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  int pid() const { return pid_; }
  bool running();
  // Throws, with the end of the output, if the process has ended.
  void require_running();
  void signal(int number);
  // Returns the exit status as a shell gives it, which is 128 + N after signal N.
  int wait();
  int stop(int signal_number = SIGTERM);
  std::string output() const;

 private:
  void reap(int options);

  std::string program_;
  std::string out_;
  int pid_ = 0;
  std::optional<int> status_;
};

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};
Outcome run(const Command& command);

}  // namespace rayferry::fleet
