#include "dispatcher/model/record.h"

#include <algorithm>
#include <array>

#include "dispatcher/model/names.h"
#include "dispatcher/reason/reasons.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMaxPastAttempts = 10;
constexpr std::int64_t kMaxAnnotationBytes = 256 << 10;
constexpr std::size_t kMaxTerminationBytes = 500;
constexpr std::array<std::string_view, 8> kCauses{"Manager", "Worker", "Lost",          "Refused",
                                                  "Expired", "Broken", "Unschedulable", "Fault"};

Json stored(const Json& job, std::string_view annotation) {
  const std::string& text = kube::annotation(job, annotation);
  return text.empty() ? Json() : Json::parse(text).value_or(Json());
}

void set_unless_empty(Json& entry, std::initializer_list<std::pair<const char*, std::string_view>> fields) {
  for (const auto& [key, text] : fields) {
    if (!text.empty()) entry.set(key, text);
  }
}

TerminationCause cause_named(std::string_view name) {
  const auto* cause = std::ranges::find(kCauses, name);
  return cause == kCauses.end() ? TerminationCause::kManager
                                : static_cast<TerminationCause>(cause - kCauses.begin());
}

Termination decode_termination(const Json& entry) {
  const std::string& message = entry["ending"].str();
  // A record of format 1, the first that was released, has this fact only in its message.
  const bool out_of_sync = entry["outOfSync"].boolean(contains(message, " gave the job up as OutOfSync"));
  return {cause_named(entry["blame"].str()), message, parse_time(entry["ended"].str()).value_or(WallTime{}),
          out_of_sync};
}

// In format 1, an attempt's id is the UID of its Workload copy.
const std::string& offer_uid(const Json& entry) { return entry[entry["offerUid"] ? "offerUid" : "id"].str(); }

AttemptWorkload decode_workload(const Json& entry) {
  return {entry["workload"].str(), entry["workloadUid"].str(), offer_uid(entry), entry["offer"].str()};
}

// The job's author can edit the record, so no name in it is trusted to be fit for a URL.
bool is_well_formed(const Json& entry) {
  const auto is_name = [&](const char* key) {
    return entry[key].str().empty() || kube::is_object_name(entry[key].str());
  };
  return !entry["id"].str().empty() && !entry["cluster"].str().empty() &&
         std::ranges::all_of(std::array{"cluster", "workload", "offer", "copy"}, is_name);
}

std::optional<Attempt> decode(const Json& entry) {
  if (!is_well_formed(entry)) return std::nullopt;
  Attempt attempt{.cluster = entry["cluster"].str(),
                  .id = entry["id"].str(),
                  .in_doubt_until = parse_time(entry["inDoubtUntil"].str()),
                  .unreachable_since = parse_time(entry["unreachableSince"].str()),
                  .awaits = entry["awaits"].str(),
                  .trouble = entry["trouble"].str(),
                  .unschedulable_since = parse_time(entry["unschedulableSince"].str()),
                  .faulty_since = parse_time(entry["faultySince"].str()),
                  .started = entry["started"].boolean(),
                  .adopted = entry["adopted"].boolean(),
                  .abandoned = entry["abandoned"].boolean(),
                  .cluster_identity = entry["clusterUid"].str(),
                  .cluster_address = entry["clusterAddress"].str(),
                  .fingerprint = entry["fingerprint"].str(),
                  .copy_name = entry["copy"].str(),
                  .chain = entry["chain"].str()};
  if (!entry["workload"].str().empty()) attempt.workload = decode_workload(entry);
  for (const auto& [pod_set, count] : entry["ownSize"].members())
    attempt.own_size[pod_set] = std::clamp<std::int64_t>(count.integer(), 0, INT32_MAX);
  if (!entry["ending"].str().empty()) attempt.termination = decode_termination(entry);
  return attempt;
}

Json encode_past(const PastAttempt& attempt, const Json& job) {
  Json entry = Json::object({{"jobUid", kube::uid(job)}, {"cluster", attempt.cluster}, {"id", attempt.id}});
  set_unless_empty(entry, {{"offerUid", attempt.offer_uid}});
  const Termination& termination = attempt.termination;
  if (termination.message.empty()) return entry;
  if (termination.out_of_sync) entry.set("outOfSync", true);
  return entry.set("ending", shorten(termination.message, kMaxTerminationBytes))
      .set("blame", cause_name(termination.cause))
      .set("ended", format_time(termination.time));
}

Json encode(const Attempt& attempt, const Json& job) {
  Json entry = encode_past({attempt.cluster, attempt.id, attempt.termination.value_or(Termination{})}, job);
  for (const auto& [pod_set, count] : attempt.own_size) entry.set({"ownSize", pod_set}, count);
  set_unless_empty(entry, {{"workload", attempt.workload.name},
                           {"workloadUid", attempt.workload.uid},
                           {"offerUid", attempt.workload.copy_uid},
                           {"offer", attempt.workload.copy_name},
                           {"chain", attempt.chain},
                           {"awaits", attempt.awaits},
                           {"trouble", attempt.trouble},
                           {"clusterUid", attempt.cluster_identity},
                           {"clusterAddress", attempt.cluster_address},
                           {"fingerprint", attempt.fingerprint},
                           {"copy", attempt.copy_name}});
  if (attempt.unschedulable_since) entry.set("unschedulableSince", format_time(*attempt.unschedulable_since));
  if (attempt.faulty_since) entry.set("faultySince", format_time(*attempt.faulty_since));
  if (attempt.started) entry.set("started", true);
  if (attempt.adopted) entry.set("adopted", true);
  if (attempt.abandoned) entry.set("abandoned", true);
  if (attempt.in_doubt_until) entry.set("inDoubtUntil", format_micro_time(*attempt.in_doubt_until));
  if (attempt.unreachable_since) entry.set("unreachableSince", format_time(*attempt.unreachable_since));
  return entry;
}

std::int64_t seconds_of(WallTime time) {
  return std::chrono::ceil<std::chrono::seconds>(time.time_since_epoch()).count();
}

// The label holds what changes in a record that has no room to grow. Its form is
// "ID.CAUSE.TERMINATED.IN-DOUBT-UNTIL.ABANDONED", with a hash for the id and 0 for what is not set.
std::string state_label(const Attempt& attempt) {
  const auto& termination = attempt.termination;
  return fmt::format("{}.{}.{}.{}.{:d}", short_hash(attempt.id),
                     termination ? cause_name(termination->cause) : "0",
                     termination ? seconds_of(termination->time) : 0,
                     seconds_of(attempt.in_doubt_until.value_or(WallTime{})), attempt.abandoned);
}

Attempt with_state_label(Attempt attempt, const std::string& label) {
  const std::vector<std::string> parts = split(label, '.');
  if (parts.size() != 5 || parts[0] != short_hash(attempt.id)) return attempt;
  const auto time = [](const std::string& text) {
    return WallTime(
        std::chrono::seconds(std::clamp<std::int64_t>(parse_integer(text).value_or(0), 0, UINT32_MAX)));
  };
  const std::string message =
      attempt.termination ? attempt.termination->message : reason::kNotRecorded().message;
  attempt.termination.reset();
  if (parts[1] != "0") attempt.termination = {cause_named(parts[1]), message, time(parts[2])};
  if (parts[3] != "0") attempt.in_doubt_until = time(parts[3]);
  attempt.abandoned = parts[4] == "1";
  return attempt;
}

}  // namespace

std::string_view cause_name(TerminationCause cause) { return kCauses.at(static_cast<std::size_t>(cause)); }

std::optional<Attempt> attempt_of(const Json& job) {
  const Json entry = stored(job, kAttempt);
  auto attempt = entry["jobUid"].str() == kube::uid(job) ? decode(entry) : std::nullopt;
  if (attempt) attempt = with_state_label(std::move(*attempt), kube::label(job, kAttemptStateLabel));
  return attempt;
}

std::optional<Attempt> inherited_attempt(const Json& job) {
  const Json entry = stored(job, kAttempt);
  return entry["jobUid"].str() != kube::uid(job) ? decode(entry) : std::nullopt;
}

std::vector<PastAttempt> past_attempts(const Json& job) {
  std::vector<PastAttempt> attempts;
  const Json entries = stored(job, kPastAttempts);
  for (const Json& entry : entries.items()) {
    if (is_well_formed(entry) && entry["jobUid"].str() == kube::uid(job))
      attempts.push_back(
          {entry["cluster"].str(), entry["id"].str(), decode_termination(entry), entry["offerUid"].str()});
  }
  return attempts;
}

std::int64_t room_for_annotations(const Json& object) {
  std::int64_t room = kMaxAnnotationBytes;
  for (const auto& [key, value] : object["metadata"]["annotations"].members())
    room -= std::ssize(key) + std::ssize(value.str());
  return room;
}

Json with_attempt(Json job, const Attempt& attempt) {
  Json recorded = Json(job).set({"metadata", "annotations", kAttempt}, encode(attempt, job).dump());
  recorded.erase({"metadata", "annotations", kWaitsFor}).erase({"metadata", "labels", kAttemptStateLabel});
  if (room_for_annotations(recorded) < 0) recorded.erase({"metadata", "annotations", kPastAttempts});
  const auto earlier = room_for_annotations(recorded) < 0 ? attempt_of(job) : std::nullopt;
  if (!earlier || earlier->id != attempt.id) return recorded;
  // The job's author has used up the room for annotations. Labels have no such limit.
  return job.set({"metadata", "labels", kAttemptStateLabel}, state_label(attempt));
}

Json with_past_attempt(Json job, const PastAttempt& attempt) {
  std::vector<Json> entries;
  for (const PastAttempt& past : past_attempts(job)) entries.push_back(encode_past(past, job));
  entries.push_back(encode_past(attempt, job));
  job.erase({"metadata", "annotations", kAttempt}).erase({"metadata", "labels", kAttemptStateLabel});
  for (; !entries.empty(); entries.erase(entries.begin())) {
    job.set({"metadata", "annotations", kPastAttempts}, Json::array(entries).dump());
    if (entries.size() <= kMaxPastAttempts && room_for_annotations(job) >= 0) return job;
  }
  return job.erase({"metadata", "annotations", kPastAttempts});
}

Json with_attempt_closed(Json job, const Attempt& attempt) {
  return with_past_attempt(
      std::move(job), {attempt.cluster, attempt.id, attempt.termination.value(), attempt.workload.copy_uid});
}

kueue::Workload without_hold(const kueue::Workload& workload) {
  if (kube::annotation(workload, kHeld).empty()) return workload;
  kueue::Workload lifted = workload.with_active(true);
  lifted.edit({"metadata", "annotations"}).erase(kHeld).erase(kStuckAnnotation).erase(kDemand);
  return lifted;
}

}  // namespace rayferry::dispatcher
