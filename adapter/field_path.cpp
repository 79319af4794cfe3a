#include "adapter/field_path.h"

#include <algorithm>
#include <span>

#include "base/text.h"

namespace rayferry::adapter {
namespace {

using Steps = std::span<const std::string>;

bool picks(std::string_view step, const Json& item) {
  const auto [key, value] = cut(step, "=");
  return step == "*" || (!value.empty() && item[key].str() == value);
}

bool any_at(const Json& node, Steps steps, const std::function<bool(const Json&)>& test) {
  if (steps.empty() || !node) return node && test(node);
  const auto below = [&](const Json& child) { return any_at(child, steps.subspan(1), test); };
  if (node.is_array()) {
    return std::ranges::any_of(node.items(),
                               [&](const Json& item) { return picks(steps[0], item) && below(item); });
  }
  if (steps[0] == "*") return std::ranges::any_of(node.members(), below, &Json::Member::value);
  return below(node[steps[0]]);
}

Json replaced_at(const Json& node, Steps steps, const Json& value) {
  if (steps.empty()) return value;
  if (node.is_array()) {
    std::vector<Json> items;
    for (const Json& item : node.items()) {
      Json next = picks(steps[0], item) ? replaced_at(item, steps.subspan(1), value) : item;
      if (next || !item) items.push_back(std::move(next));
    }
    return Json::array(std::move(items));
  }
  Json result = node;
  for (const auto& [key, child] : node.members()) {
    if (steps[0] != "*" && steps[0] != key) continue;
    Json next = replaced_at(child, steps.subspan(1), value);
    next ? result.set(key, std::move(next)) : result.erase(key);
  }
  return result;
}

}  // namespace

FieldPath::FieldPath(std::string_view text) {
  if (text.empty()) return;
  steps_.emplace_back();
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '.') {
      steps_.emplace_back();
    } else {
      steps_.back() += text.substr(at).starts_with("\\.") ? text[++at] : text[at];
    }
  }
}

FieldPath FieldPath::of_annotation(std::string_view key) {
  FieldPath path = "metadata.annotations";
  path.steps_.emplace_back(key);
  return path;
}

std::string FieldPath::str() const { return join(steps_, "."); }

bool FieldPath::is_single() const {
  return !steps_.empty() && std::ranges::none_of(steps_, [](const std::string& step) {
    return step.empty() || step.find_first_of("*=") != std::string::npos;
  });
}

bool FieldPath::any(const Json& object, const std::function<bool(const Json&)>& test) const {
  return any_at(object, steps_, test);
}

Json FieldPath::replaced(Json object, const Json& value) const {
  if (!any(object, [&](const Json& present) { return present != value; })) return object;
  return replaced_at(object, steps_, value);
}

bool FieldMatcher::matches(const Json& object) const {
  return field.any(object, [&](const Json& value) { return std::ranges::count(values, value) > 0; });
}

}  // namespace rayferry::adapter
