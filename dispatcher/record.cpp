#include "dispatcher/record.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "dispatcher/names.h"
#include "kube/object.h"
#include "kube/selector.h"

namespace rayferry::dispatcher {
namespace {

constexpr std::size_t kMostPastAttempts = 10;
constexpr std::size_t kMostReasonBytes = 400;
constexpr std::array<std::string_view, 5> kBlames{"Manager", "Worker", "Lost", "Refused", "Expired"};

Json stored(const Json& job, std::string_view annotation) {
  const std::string& text = kube::annotation(job, annotation);
  if (text.empty()) return {};
  const auto parsed = Json::parse(text);
  return parsed ? *parsed : Json();
}

std::optional<Attempt> decode(const Json& entry, const Json& job) {
  Attempt attempt{.cluster = entry["cluster"].str(),
                  .id = entry["id"].str(),
                  .workload = entry["workload"].str(),
                  .workload_uid = entry["workloadUid"].str(),
                  .adopted = entry["adopted"].boolean(),
                  .in_doubt_until = parse_time(entry["inDoubtUntil"].str()),
                  .ending = entry["ending"].str(),
                  .ended = parse_time(entry["ended"].str()).value_or(WallTime{}),
                  .awaits = entry["awaits"].str()};
  if (entry["jobUid"].str() != kube::uid(job) || attempt.id.empty() ||
      !kube::is_object_name(attempt.cluster) ||
      (!attempt.workload.empty() && !kube::is_object_name(attempt.workload))) {
    return std::nullopt;
  }
  const auto* blame = std::ranges::find(kBlames, entry["blame"].str());
  if (blame != kBlames.end()) attempt.blame = static_cast<Blame>(blame - kBlames.begin());
  return attempt;
}

Json encode(const Attempt& attempt, const Json& job) {
  Json entry = Json::object({{"jobUid", kube::uid(job)}, {"cluster", attempt.cluster}, {"id", attempt.id}});
  if (!attempt.workload.empty())
    entry.set("workload", attempt.workload).set("workloadUid", attempt.workload_uid);
  if (attempt.adopted) entry.set("adopted", true);
  if (attempt.in_doubt_until) entry.set("inDoubtUntil", format_micro_time(*attempt.in_doubt_until));
  if (attempt.ending.empty()) return entry;
  if (!attempt.awaits.empty()) entry.set("awaits", attempt.awaits);
  return entry.set("ending", shorten(attempt.ending, kMostReasonBytes))
      .set("blame", blame_name(attempt.blame))
      .set("ended", format_time(attempt.ended));
}

}  // namespace

std::string_view blame_name(Blame blame) { return kBlames.at(static_cast<std::size_t>(blame)); }

std::optional<Attempt> attempt_of(const Json& job) {
  const Json entry = stored(job, kAttempt);
  return entry ? decode(entry, job) : std::nullopt;
}

std::vector<Attempt> past_attempts(const Json& job) {
  std::vector<Attempt> attempts;
  const Json entries = stored(job, kPastAttempts);
  for (const Json& entry : entries.items()) {
    if (auto attempt = decode(entry, job)) attempts.push_back(std::move(*attempt));
  }
  return attempts;
}

Json with_attempt(Json job, const Attempt& attempt) {
  std::string text = encode(attempt, job).dump();
  return job.set({"metadata", "annotations", kAttempt}, std::move(text));
}

Json with_attempt_over(Json job, const Attempt& attempt) {
  std::vector<Json> entries;
  for (const Attempt& past : past_attempts(job)) entries.push_back(encode(past, job));
  entries.push_back(encode(attempt, job).erase("awaits"));
  while (entries.size() > kMostPastAttempts) entries.erase(entries.begin());
  job.edit({"metadata", "annotations"})
      .erase(kAttempt)
      .set(kPastAttempts, Json::array(std::move(entries)).dump());
  return job;
}

}  // namespace rayferry::dispatcher
