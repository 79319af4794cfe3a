#include "adapter/kind.h"

#include <algorithm>

#include "adapter/elastic.h"
#include "adapter/pods.h"
#include "base/text.h"

namespace rayferry::adapter {
namespace {

bool shows(const Json& job, const std::vector<FieldMatcher>& matchers) {
  return std::ranges::any_of(matchers, [&](const FieldMatcher& matcher) { return matcher.matches(job); });
}

// This works like `printable`, but keeps the layout of a traceback.
std::string plain(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\n\r\t"), text.size());
    result.append(printable(text.substr(0, end))).append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return result;
}

bool has_setting(const Json& job, const FieldMatcher& matcher) {
  return std::ranges::count(matcher.values, matcher.field.of(job)) > 0;
}

}  // namespace

bool Kind::is_inactive(const Json& job) const {
  return std::ranges::none_of(inactive, [&](const auto& rest) {
    return rest.first.any(job, [&](const Json& value) {
      return value != rest.second && !(value.is_string() && value.str().empty());
    });
  });
}

bool Kind::is_invalid(const Json& job) const { return shows(job, invalid); }
bool Kind::is_over(const Json& job) const { return shows(job, finished) || is_invalid(job); }
bool Kind::is_decided(const Json& job) const {
  return conclude != nullptr && !is_over(job) && conclude(job, {});
}
bool Kind::leaves_pods_running(const Json& job) const {
  return std::ranges::any_of(lingering, [&](const auto& setting) { return has_setting(job, setting.first); });
}
bool Kind::can_be_suspended(const Json& job) const { return !shows(job, ignores_suspend); }

Stage Kind::stage_of(const Json& job) const {
  if (stage != nullptr) return stage(job);
  if (!is_over(job)) return Stage::kOther;
  return kube::is_true(job, "Failed") || job["status"]["phase"] == "Failed" ? Stage::kFailed
                                                                            : Stage::kSucceeded;
}

Json Kind::portable(Json job) const {
  job.erase("status").erase_at(managed_by.steps());
  for (const auto* fields : {&dropped, &generated}) {
    for (const FieldPath& field : *fields) job = field.replaced(std::move(job), nullptr);
  }
  for (const auto& [matcher, value] : lingering) {
    if (has_setting(job, matcher)) job.edit_at(matcher.field.steps()) = value;
  }
  if (host_of(job).empty()) {
    job.edit_at(suspend.steps()) = true;
    return job;
  }
  // Up to KubeRay 1.5.2 a retry deletes the shared cluster, and later releases refuse retries here.
  return job.erase_at(suspend.steps()).erase({"spec", "backoffLimit"});
}

std::string Kind::fingerprint_of(const Json& job) const {
  const Json lasting = with_edits_of(portable(is_elastic(job) ? without_size(job) : job), {});
  return fingerprint(Json::object({{"name", kube::name(job)}, {"spec", lasting["spec"]}}));
}

Json Kind::with_edits_of(Json copy, const Json& job) const {
  for (const FieldPath& field : forwarded) {
    const Json& value = field.of(job);
    if (value == field.of(copy)) continue;
    value ? copy.edit_at(field.steps()) = value : copy.erase_at(field.steps());
  }
  return copy;
}

Json Kind::with_status_of(Json job, const Json& copy, WallTime now) const {
  if (copy["status"].members().empty()) return job;
  Json status = fit_status != nullptr ? fit_status(job, copy, now) : copy["status"];
  return job.set("status", with_plain_messages(std::move(status)));
}

Json Kind::made_inactive(Json job) const {
  if (is_inactive(job)) return job;
  for (const auto& [field, value] : inactive) job = field.replaced(std::move(job), value);
  return job;
}

Json with_plain_messages(Json status) {
  const auto fix = [](Json& holder) {
    if (const Json& message = holder["message"]; message.is_string())
      holder.set("message", plain(message.str()));
  };
  fix(status);
  if (status["conditions"].is_array()) std::ranges::for_each(status.edit("conditions").edit_items(), fix);
  return status;
}

const std::string& invalidity_of(const Json& job) {
  const Json& message = job["status"]["message"];
  return (message ? message : kube::condition(job, "Ready")["message"]).str();
}

WallTime end_time(const Json& job) {
  WallTime latest = kube::created(job);
  const auto consider = [&](const Json& time) {
    latest = std::max(latest, parse_time(time.str()).value_or(latest));
  };
  const Json& status = job["status"];
  consider(status["endTime"]);
  consider(status["completionTime"]);
  for (const Json& condition : status["conditions"].items()) consider(condition["lastTransitionTime"]);
  return latest;
}

const Kind* find_kind(const std::vector<Kind>& kinds, std::string_view name) {
  const std::string wanted = lower(name);
  for (const Kind& kind : kinds) {
    const std::string& group = kind.resource.group;
    for (const std::string& word : {lower(kind.name()), kind.resource.plural}) {
      if (wanted == word || wanted == word + "." + group || wanted == group + "/" + word) return &kind;
    }
  }
  return nullptr;
}

}  // namespace rayferry::adapter
