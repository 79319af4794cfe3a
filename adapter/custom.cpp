#include <algorithm>
#include <array>

#include "adapter/kind.h"
#include "base/text.h"
#include "kube/meta/selector.h"

namespace rayferry::adapter {
namespace {

constexpr std::array<std::string_view, 8> kKeys{"api-version", "kind",     "plural",   "managed-by",
                                                "suspend",     "inactive", "finished", "dropped"};

Result<kube::Resource> parse_resource(const Json& row) {
  const auto [group, version] = cut(row["api-version"].str(), "/");
  if (!kube::is_object_name(group) || !kube::is_object_name(version)) {
    return Error{"api-version: expected GROUP/VERSION, such as example.com/v1"};
  }
  const std::string& kind = row["kind"].str();
  if (!kube::is_object_name(lower(kind))) return Error{"kind: expected a name, such as Widget"};
  const std::string plural = row["plural"] ? row["plural"].str() : lower(kind) + "s";
  if (!kube::is_object_name(plural)) return Error{"plural: expected a lower-case name, such as widgets"};
  return kube::Resource{std::string(group), std::string(version), kind, plural};
}

// A condition's status is the text "True", which YAML reads as a boolean unless it is quoted.
Json as_meant(const std::string& path, const Json& value) {
  if (value.type() != Json::Type::kBool || !path.starts_with("status.conditions.")) return value;
  return value.boolean() ? "True" : "False";
}

}  // namespace

Result<Kind> parse_kind(const Json& row) {
  if (!row.is_object()) return Error{"expected a map with api-version and kind"};
  for (const auto& [key, value] : row.members()) {
    if (std::ranges::count(kKeys, key) == 0) return Error{"unknown key " + in_quotes(key)};
    if (key != "inactive" && key != "finished") continue;
    if (value && !value.is_object()) return Error{key + ": expected a map from fields to values"};
    for (const auto& [path, ignored] : value.members()) {
      if (!path.starts_with("status."))
        return Error{key + ": " + in_quotes(path) + " is not a field of status"};
    }
  }
  const auto resource = parse_resource(row);
  if (!resource) return Error{resource.error()};

  Kind kind{.resource = *resource};
  for (auto [key, field] : {std::pair{"managed-by", &kind.managed_by}, {"suspend", &kind.suspend}}) {
    if (row[key]) *field = FieldPath(row[key].str());
    if (!field->is_single()) return Error{std::string(key) + ": expected one field, such as spec.suspend"};
  }
  for (const auto& [path, value] : row["inactive"].members()) {
    kind.inactive.emplace_back(FieldPath(path), as_meant(path, value));
  }
  for (const auto& [path, values] : row["finished"].members()) {
    FieldMatcher& matcher = kind.finished.emplace_back(FieldMatcher{FieldPath(path), {}});
    for (const Json& value : values.is_array() ? values.items() : std::vector{values}) {
      matcher.values.push_back(as_meant(path, value));
    }
  }
  const Json& dropped = row["dropped"];
  if (dropped && (!dropped.is_array() || !std::ranges::all_of(dropped.items(), &Json::is_string))) {
    return Error{"dropped: expected a list of fields"};
  }
  for (const Json& path : dropped.items()) kind.dropped.emplace_back(std::string_view(path.str()));
  return kind;
}

}  // namespace rayferry::adapter
