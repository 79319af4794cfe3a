#include "e2e/fakes/ray/ray.h"

#include <fmt/core.h>
#include <sys/wait.h>

#include <filesystem>

#include "e2e/harness/fleet/wait.h"

namespace rayferry::ray {
namespace {

// Ray's agents and programs outlive `ray start`, some in sessions of their own, and `ray stop` would end
// every Ray on the machine. So this adopts the orphans of the command that it runs, and in the end kills them
// by id.
constexpr const char* kKeeper = R"(
import ctypes, os, pathlib, signal, subprocess, sys
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
try:
    command = subprocess.Popen(sys.argv[1:], cwd=os.environ["HOME"])
    while os.wait()[0] != command.pid:
        pass
finally:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    while children := pathlib.Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        for child in map(int, children):
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
)";

// This runs `ray` without the Ray Client server, which no flag turns off. No job here uses that server, and
// on a busy machine it times out while waiting for the node, which ends all of Ray.
constexpr const char* kRayProgram = R"(
from ray._private.node import Node
from ray.scripts.scripts import main
Node.start_ray_client_server = lambda _: None
main()
)";

// The path is short, since Ray's sockets are deep inside it and their paths may have only 107 bytes.
std::string new_folder() {
  static int count = 0;
  std::string folder = fleet::scratch(fmt::format("r{}", ++count));
  // Without this file in its home, Ray asks the clouds' metadata servers where it is, even with usage stats
  // off.
  fleet::write_file(folder + "/ray_bootstrap_config.yaml", "{}\n");
  return folder;
}

fleet::Command start_command(const std::string& program, const std::string& folder, int dashboard_port) {
  const std::string programs = std::filesystem::canonical(program).parent_path();
  return {{programs + "/python3",
           "-c",
           kKeeper,
           programs + "/python3",
           "-c",
           kRayProgram,
           "start",
           "--head",
           "--block",
           "--node-ip-address=127.0.0.1",
           "--dashboard-host=127.0.0.1",
           fmt::format("--dashboard-port={}", dashboard_port),
           "--port=0",
           "--dashboard-agent-listen-port=0",
           "--min-worker-port=0",
           "--max-worker-port=0",
           fmt::format("--ray-client-server-port={}", fleet::reserve_port()),
           "--no-monitor",
           "--disable-usage-stats",
           "--num-cpus=2",
           "--num-gpus=0",
           R"(--resources={"TPU": 0})",
           "--object-store-memory=200000000",
           "--temp-dir=" + folder},
          {{"HOME", folder},
           {"PATH", programs + ":" + fleet::env("PATH")},
           {"DASHBOARD_METRIC_PORT", std::to_string(fleet::reserve_port())},
           // Without this, Ray would still report that its usage stats are off.
           {"RAY_USAGE_STATS_REPORT_URL", "nowhere"},
           // Despite its name, this is what keeps Ray from trading 127.0.0.1 for the machine's address.
           {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0"},
           // This allows for a busy machine. Ray also gives its node 30 s to start, and that cannot be
           // raised.
           {"RAY_DASHBOARD_STARTUP_TIMEOUT_S", "180"},
           {"RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT", "180"},
           // This only spares every job a warning.
           {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0"}}};
}

}  // namespace

Ray::Ray(const std::string& program)
    : folder_(new_folder()),
      dashboard_(
          fleet::must(fleet::loop().streaming_client({.server = {"http", "127.0.0.1", dashboard_port_}}))),
      process_(start_command(program, folder_, dashboard_port_), folder_ + "/ray.log") {}

// The keeper must be done before the Process kills it. The Process then reaps it.
Ray::~Ray() {
  if (!process_.running()) return;
  process_.signal(SIGTERM);
  siginfo_t ending{};
  while (waitid(P_PID, process_.pid(), &ending, WEXITED | WNOWAIT) < 0 && errno == EINTR) continue;
}

std::string Ray::failure() {
  return process_.running() ? "" : "Ray has ended:\n" + fleet::tail(folder_ + "/ray.log", 5);
}

}  // namespace rayferry::ray
