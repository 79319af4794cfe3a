#include "dispatcher/model/attempt.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "dispatcher/model/names.h"
#include "kube/meta/object.h"
#include "kube/meta/selector.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMostPastAttempts = 10;
constexpr std::int64_t kMostAnnotationBytes = 256 << 10;
constexpr std::size_t kMostReasonBytes = 400;
constexpr std::array<std::string_view, 6> kBlames{"Manager", "Worker",  "Lost",
                                                  "Refused", "Expired", "Broken"};

Json stored(const Json& job, std::string_view annotation) {
  const std::string& text = kube::annotation(job, annotation);
  if (text.empty()) return {};
  const auto parsed = Json::parse(text);
  return parsed ? *parsed : Json();
}

Blame blame_named(std::string_view name) {
  const auto* blame = std::ranges::find(kBlames, name);
  return blame == kBlames.end() ? Blame::kManager : static_cast<Blame>(blame - kBlames.begin());
}

std::optional<Attempt> decode(const Json& entry) {
  Attempt attempt{.cluster = entry["cluster"].str(),
                  .id = entry["id"].str(),
                  .workload = entry["workload"].str(),
                  .workload_uid = entry["workloadUid"].str(),
                  .adopted = entry["adopted"].boolean(),
                  .in_doubt_until = parse_time(entry["inDoubtUntil"].str()),
                  .ending = entry["ending"].str(),
                  .blame = blame_named(entry["blame"].str()),
                  .ended = parse_time(entry["ended"].str()).value_or(WallTime{}),
                  .awaits = entry["awaits"].str(),
                  .unreachable_since = parse_time(entry["unreachableSince"].str()),
                  .abandoned = entry["abandoned"].boolean(),
                  .cluster_identity = entry["clusterUid"].str(),
                  .cluster_address = entry["clusterAddress"].str(),
                  .fingerprint = entry["fingerprint"].str(),
                  .copy = entry["copy"].str(),
                  .offer = entry["offer"].str()};
  const auto is_name = [](const std::string& name) { return name.empty() || kube::is_object_name(name); };
  if (attempt.id.empty() || attempt.cluster.empty() || !is_name(attempt.cluster) ||
      !is_name(attempt.workload) || !is_name(attempt.offer) || !is_name(attempt.copy)) {
    return std::nullopt;
  }
  return attempt;
}

// This is what a past attempt keeps.
Json encode_briefly(const Attempt& attempt, const Json& job) {
  Json entry = Json::object({{"jobUid", kube::uid(job)}, {"cluster", attempt.cluster}, {"id", attempt.id}});
  if (attempt.ending.empty()) return entry;
  return entry.set("ending", shorten(attempt.ending, kMostReasonBytes))
      .set("blame", blame_name(attempt.blame))
      .set("ended", format_time(attempt.ended));
}

Json encode(const Attempt& attempt, const Json& job) {
  Json entry = encode_briefly(attempt, job);
  for (const auto& [key, text] : {std::pair{"workload", &attempt.workload},
                                  {"workloadUid", &attempt.workload_uid},
                                  {"awaits", &attempt.awaits},
                                  {"clusterUid", &attempt.cluster_identity},
                                  {"clusterAddress", &attempt.cluster_address},
                                  {"fingerprint", &attempt.fingerprint},
                                  {"copy", &attempt.copy},
                                  {"offer", &attempt.offer}}) {
    if (!text->empty()) entry.set(key, *text);
  }
  if (attempt.adopted) entry.set("adopted", true);
  if (attempt.abandoned) entry.set("abandoned", true);
  if (attempt.in_doubt_until) entry.set("inDoubtUntil", format_micro_time(*attempt.in_doubt_until));
  if (attempt.unreachable_since) entry.set("unreachableSince", format_time(*attempt.unreachable_since));
  return entry;
}

std::int64_t seconds_of(WallTime time) {
  return std::chrono::ceil<std::chrono::seconds>(time.time_since_epoch()).count();
}

// The label is "ID.BLAME.ENDED.IN-DOUBT-UNTIL.ABANDONED", with a hash for the id and 0 for what is not set.
std::string state_label(const Attempt& attempt) {
  const bool ends = !attempt.ending.empty();
  return fmt::format("{}.{}.{}.{}.{:d}", short_hash(attempt.id), ends ? blame_name(attempt.blame) : "0",
                     ends ? seconds_of(attempt.ended) : 0,
                     seconds_of(attempt.in_doubt_until.value_or(WallTime{})), attempt.abandoned);
}

Attempt with_state_label(Attempt attempt, const std::string& label) {
  const std::vector<std::string> parts = split(label, '.');
  if (parts.size() != 5 || parts[0] != short_hash(attempt.id)) return attempt;
  const auto time = [](const std::string& text) {
    return WallTime(
        std::chrono::seconds(std::clamp<std::int64_t>(parse_integer(text).value_or(0), 0, UINT32_MAX)));
  };
  if (parts[1] == "0") attempt.ending.clear();
  if (parts[1] != "0" && attempt.ending.empty()) attempt.ending = "no room is left to record why";
  attempt.blame = blame_named(parts[1]);
  attempt.ended = time(parts[2]);
  if (parts[3] != "0") attempt.in_doubt_until = time(parts[3]);
  attempt.abandoned = parts[4] == "1";
  return attempt;
}

}  // namespace

std::string_view blame_name(Blame blame) { return kBlames.at(static_cast<std::size_t>(blame)); }

std::optional<Attempt> attempt_of(const Json& job) {
  const Json entry = stored(job, kAttempt);
  auto attempt = entry && entry["jobUid"].str() == kube::uid(job) ? decode(entry) : std::nullopt;
  if (attempt) attempt = with_state_label(std::move(*attempt), kube::label(job, kAttemptStateLabel));
  return attempt;
}

std::optional<Attempt> inherited_attempt(const Json& job) {
  const Json entry = stored(job, kAttempt);
  return entry && entry["jobUid"].str() != kube::uid(job) ? decode(entry) : std::nullopt;
}

std::vector<Attempt> past_attempts(const Json& job) {
  std::vector<Attempt> attempts;
  const Json entries = stored(job, kPastAttempts);
  for (const Json& entry : entries.items()) {
    if (auto attempt = decode(entry); attempt && entry["jobUid"].str() == kube::uid(job))
      attempts.push_back(std::move(*attempt));
  }
  return attempts;
}

std::int64_t room_for_annotations(const Json& object) {
  std::int64_t room = kMostAnnotationBytes;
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
  // The job's author has used up the annotations. Labels have no such limit.
  return job.set({"metadata", "labels", kAttemptStateLabel}, state_label(attempt));
}

Json with_attempt_over(Json job, const Attempt& attempt) {
  std::vector<Json> entries;
  for (const Attempt& past : past_attempts(job)) entries.push_back(encode_briefly(past, job));
  entries.push_back(encode_briefly(attempt, job));
  job.erase({"metadata", "annotations", kAttempt}).erase({"metadata", "labels", kAttemptStateLabel});
  for (; !entries.empty(); entries.erase(entries.begin())) {
    job.set({"metadata", "annotations", kPastAttempts}, Json::array(entries).dump());
    if (entries.size() <= kMostPastAttempts && room_for_annotations(job) >= 0) return job;
  }
  return job.erase({"metadata", "annotations", kPastAttempts});
}

}  // namespace rayferry::dispatcher
