#include "kube/client/election.h"

#include "base/log.h"
#include "kube/client/informer.h"

namespace rayferry::kube {
namespace {

constexpr int kLeaseSeconds = 15;
constexpr Duration kRenewDeadline = 10s;
constexpr Duration kRetryPeriod = 2s;
// A leader renews more often than this, so a standby reads the Lease only if the leader or the watch has
// stopped.
constexpr Duration kStandbyReadInterval = 3s;
constexpr Duration kResignTimeout = 1900ms;

const std::string& holder(const Json& lease) { return lease["spec"]["holderIdentity"].str(); }

Duration lease_duration(const Json& lease) {
  if (holder(lease).empty()) return 0s;
  const std::int64_t seconds = lease["spec"]["leaseDurationSeconds"].integer(kLeaseSeconds);
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 1, INT32_MAX));
}

Request replace(const Json& lease) {
  return {.verb = Verb::kReplace, .resource = kLeases, .key = key(lease), .body = lease};
}

Request claim(const Json& lease, const ElectionOptions& options, WallTime now) {
  Json next = lease;
  Json& spec = next.edit("spec");
  if (holder(lease) != options.identity) {
    spec.set("holderIdentity", options.identity).set("acquireTime", format_micro_time(now));
    spec.set("leaseTransitions", lease ? lease["spec"]["leaseTransitions"].integer() % INT32_MAX + 1 : 0);
  }
  spec.set("leaseDurationSeconds", kLeaseSeconds).set("renewTime", format_micro_time(now));
  if (lease) return replace(next);
  next.set("metadata", Json::object({{"name", options.lease.name}, {"namespace", options.lease.ns}}));
  return create(kLeases, std::move(next));
}

Request release(Json lease) {
  lease.edit("spec").set("holderIdentity", "").set("leaseDurationSeconds", 1);
  return replace(lease);
}

}  // namespace

struct Election::State {
  State(Api& api, ElectionOptions given)
      : api(api),
        clock(api.clock()),
        options(std::move(given)),
        watch(api, kLeases,
              {.selection = {.ns = options.lease.ns, .fields = "metadata.name=" + options.lease.name},
               .on_change = [this](const Json& before, const Json& after) { watched(before, after); }}) {
    read();
  }

  bool leading() const { return announced && clock.now() < leads_until; }
  bool may_claim() const { return announced || holder(lease) == options.identity || clock.now() >= free_at; }

  void send(Request request, std::function<void(const Reply&)> done) {
    request.timeout = kRenewDeadline / 2;
    in_flight = true;
    pending = api.send(std::move(request), [this, done = std::move(done)](const Reply& reply) {
      in_flight = false;
      done(reply);
    });
  }

  void schedule(Instant when, void (State::*step)()) {
    pending = clock.after(when - clock.now(), [this, step] { (this->*step)(); });
  }

  void read() {
    send(get(kLeases, options.lease), [this, known = lease, sent = clock.now()](const Reply& reply) {
      if (!reply.ok() && reply.code != 404) return failed(reply, sent);
      // A Lease that the watch has delivered in the meantime may be newer than the reply.
      if (lease == known) observe(reply.ok() ? reply.body : Json());
      if (!resigned) act();
    });
  }

  void act() {
    if (may_claim()) return write();
    schedule(std::min(free_at, clock.now() + kStandbyReadInterval), &State::read);
  }

  void write() {
    send(claim(lease, options, clock.wall()), [this, sent = clock.now()](const Reply& reply) {
      if (!reply.ok()) return failed(reply, sent);
      last_error.clear();
      schedule(sent + kRetryPeriod, &State::act);
      if (!newer(version(lease), version(reply.body))) observe(reply.body);
      if (holder(lease) == options.identity) lead_until(sent + kRenewDeadline);
    });
  }

  void failed(const Reply& reply, Instant sent) {
    if (reply.code != 409 && std::exchange(last_error, reply.error) != reply.error) {
      log::warn("cannot use the Lease", {{"lease", options.lease.str()}, {"reason", reply.error}});
    }
    schedule(sent + kRetryPeriod, &State::read);
  }

  void watched(const Json& before, const Json& after) {
    if (resigned || (after ? !newer(version(after), version(lease)) : uid(before) != uid(lease))) return;
    observe(after);
    if (!resigned && !in_flight && holder(lease) != options.identity) act();
  }

  void observe(const Json& seen) {
    // The holder of a deleted Lease may not know of the deletion yet, and may still be leading.
    if (seen["spec"] != lease["spec"]) free_at = clock.now() + lease_duration(seen ? seen : lease);
    lease = seen;
    if (lease && holder(lease) != options.identity) announce(false);
  }

  void lead_until(Instant end) {
    if (!leading()) announce(false);
    if (resigned || clock.now() >= end) return;
    leads_until = end;
    deadline = clock.after(end - clock.now(), [this] { announce(false); });
    announce(true);
  }

  void announce(bool leads) {
    if (std::exchange(announced, leads) != leads && options.on_change) options.on_change(leads);
  }

  // The Lease is read first, because a renewal may have been under way.
  void release_lease() {
    send(get(kLeases, options.lease), [this](const Reply& found) {
      if (holder(found.body) != options.identity) return finish();
      send(release(found.body),
           [this](const Reply& reply) { reply.conflict() ? release_lease() : finish(); });
    });
  }

  void finish() {
    pending = {};
    deadline = {};
    for (const auto& done : std::exchange(on_resigned, {})) done();
  }

  Api& api;
  Clock& clock;
  ElectionOptions options;
  Json lease;
  Instant free_at = Instant::min();
  Instant leads_until;
  bool announced = false;
  bool in_flight = false;
  bool resigned = false;
  std::string last_error;  // This is kept so that the same error is logged only once.
  std::vector<std::function<void()>> on_resigned;
  Handle pending;  // This is the request in flight, or the timer for the next one.
  Handle deadline;
  Informer watch;
};

Election::Election(Api& api, ElectionOptions options)
    : state_(std::make_unique<State>(api, std::move(options))) {}

Election::~Election() = default;

bool Election::leading() const { return state_->leading(); }

void Election::resign(std::function<void()> done) {
  State& state = *state_;
  state.resigned = true;
  state.announced = false;
  state.on_resigned.push_back(std::move(done));
  if (state.on_resigned.size() > 1) return;
  state.deadline = state.clock.after(kResignTimeout, [&state] { state.finish(); });
  state.release_lease();
}

}  // namespace rayferry::kube
