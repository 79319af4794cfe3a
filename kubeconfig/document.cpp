#include "kubeconfig/document.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/yaml.h"

namespace rayferry::kubeconfig {
namespace {

std::string as_text(const Section& section, std::string_view field, const Json& value) {
  if (value.is_array() || value.is_object()) section.fail(field, "must be text, not a list or a mapping");
  if (value && !value.is_string()) section.fail(field, "must be text, so put it in quotes");
  if (value.str().find('\0') == std::string::npos) return value.str();
  section.fail(field, "holds a NUL character");
  return "";
}

const std::vector<Json>& as_list(const Section& section, std::string_view field) {
  const Json& value = section.fields[field];
  if (value && !value.is_array()) section.fail(field, "must be a list");
  return value.items();
}

Section as_section(const Section& parent, std::string_view field, const Json& value) {
  if (value && !value.is_object()) parent.fail(field, "must be a mapping");
  return {value, parent.source, parent.folder, fmt::format("{}{}.", parent.prefix, field), parent.status};
}

// `kind` is "cluster", "user" or "context".
Document::Entries entries_of(const Section& top, const std::string& kind) {
  Document::Entries entries;
  for (Section& item : top.sections(kind + "s")) {
    const std::string name = item.text("name");
    item.prefix = fmt::format("{}s[{}].", kind, in_quotes(name));
    if (!entries.emplace(name, item.section(kind)).second) item.fail("name", "is used twice");
  }
  return entries;
}

std::string no_such(const std::string& kind, const std::string& name, const Document::Entries& entries) {
  std::vector<std::string> names;
  for (const auto& entry : entries) names.push_back(in_quotes(entry.first));
  return fmt::format("the {} {} does not exist (found: {})", kind, in_quotes(name),
                     names.empty() ? "none" : shorten(join(names, ", "), 200));
}

Section follow(const Section& from, std::string_view field, const std::string& kind,
               const Document::Entries& entries) {
  const std::string name = from.text(field);
  const auto found = entries.find(name);
  if (found != entries.end()) return found->second;
  from.fail(field, name.empty() ? "is not set" : "is invalid: " + no_such(kind, name, entries));
  return {};
}

}  // namespace

bool Section::has(std::string_view field) const {
  const Json& value = fields[field];
  return value && value != Json(false) && value != Json("");
}

bool Section::flag(std::string_view field) const {
  const Json& value = fields[field];
  if (value && value.type() != Json::Type::kBool) fail(field, "must be true or false, without quotes");
  return value.boolean();
}

std::string Section::text(std::string_view field) const { return as_text(*this, field, fields[field]); }

std::vector<std::string> Section::texts(std::string_view field) const {
  std::vector<std::string> result;
  for (const Json& item : as_list(*this, field)) {
    result.push_back(as_text(*this, fmt::format("{}[{}]", field, result.size()), item));
  }
  return result;
}

std::string Section::path(std::string_view field) const {
  std::string written = text(field);
  if (written.empty() || written.starts_with('/')) return written;
  return folder + '/' + written.substr(written.starts_with("./") ? 2 : 0);
}

Section Section::section(std::string_view field) const { return as_section(*this, field, fields[field]); }

std::vector<Section> Section::sections(std::string_view field) const {
  std::vector<Section> result;
  for (const Json& item : as_list(*this, field)) {
    result.push_back(as_section(*this, fmt::format("{}[{}]", field, result.size()), item));
  }
  return result;
}

void Section::fail(std::string_view field, std::string_view problem) const {
  if (*status) *status = Error{fmt::format("{}: {}{} {}", source, prefix, field, problem)};
}

Result<> Document::add(std::string_view text, const std::string& source, const std::string& folder) {
  const auto parsed = parse_yaml(text);
  if (!parsed) return Error{source + ": " + parsed.error()};
  if (*parsed && !parsed->is_object()) {
    return Error{source + ": a kubeconfig must be a mapping with clusters, users and contexts"};
  }
  const Section top{*parsed, source, folder, "", status_};
  if (top.has("kind") && top.text("kind") != "Config") top.fail("kind", "must be Config");
  sources_.push_back(source);
  if (!current_.has("current-context") && top.has("current-context")) current_ = top;
  clusters_.merge(entries_of(top, "cluster"));
  users_.merge(entries_of(top, "user"));
  contexts_.merge(entries_of(top, "context"));
  return *status_;
}

Result<Selection> Document::select(const std::string& context) const {
  const auto failure = [&](const std::string& cause) { return Error{join(sources_, ", ") + ": " + cause}; };
  if (clusters_.empty() && contexts_.empty())
    return failure("the kubeconfig is empty: it has no cluster and no context");
  if (contexts_.empty()) return failure("the kubeconfig has no context");
  if (context.empty() && current_.fields.is_null()) return failure("current-context is not set");
  if (!context.empty() && !contexts_.contains(context))
    return failure(no_such("context", context, contexts_));
  const Section chosen =
      context.empty() ? follow(current_, "current-context", "context", contexts_) : contexts_.at(context);
  const bool anonymous = chosen.text("user").empty() && !users_.contains("");
  Selection selection{chosen, follow(chosen, "cluster", "cluster", clusters_)};
  if (!anonymous) selection.user = follow(chosen, "user", "user", users_);
  return status_->map([&] { return selection; });
}

}  // namespace rayferry::kubeconfig
