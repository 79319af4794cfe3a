#include "testing/memory/patch.h"

#include <algorithm>
#include <charconv>
#include <optional>

namespace rayferry::memory {
namespace {

using Pointer = std::vector<std::string>;

std::optional<Pointer> parse_pointer(std::string_view text) {
  if (!text.starts_with('/')) return std::nullopt;
  Pointer pointer;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '/') {
      pointer.emplace_back();
    } else if (text[i] == '~' && i + 1 < text.size()) {
      pointer.back() += text[++i] == '1' ? '/' : '~';
    } else {
      pointer.back() += text[i];
    }
  }
  return pointer;
}

// Returns the index if it is below `limit`, and otherwise nothing.
std::optional<std::ptrdiff_t> parse_index(const std::string& token, std::size_t limit) {
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), index);
  if (error != std::errc() || end != token.data() + token.size() || index >= limit) return std::nullopt;
  return static_cast<std::ptrdiff_t>(index);
}

Json* locate(Json& root, std::span<const std::string> pointer) {
  Json* found = &root;
  for (const std::string& token : pointer) {
    if (const auto index = parse_index(token, found->items().size())) {
      found = &found->edit_items()[*index];
    } else if (std::ranges::count(found->members(), token, &Json::Member::key) > 0) {
      found = &found->edit(token);
    } else {
      return nullptr;
    }
  }
  return found;
}

Json* locate_parent(Json& root, const Pointer& pointer) {
  return locate(root, std::span(pointer).first(pointer.size() - 1));
}

bool add(Json& root, const Pointer& pointer, const Json& value) {
  Json* parent = locate_parent(root, pointer);
  if (parent == nullptr || !(parent->is_object() || parent->is_array())) return false;
  if (parent->is_object()) {
    parent->set(pointer.back(), value);
  } else if (pointer.back() == "-") {
    parent->push(value);
  } else if (const auto index = parse_index(pointer.back(), parent->items().size() + 1)) {
    std::vector<Json>& items = parent->edit_items();
    items.insert(items.begin() + *index, value);
  } else {
    return false;
  }
  return true;
}

bool remove(Json& root, const Pointer& pointer) {
  if (locate(root, pointer) == nullptr) return false;
  Json& parent = *locate_parent(root, pointer);
  if (const auto index = parse_index(pointer.back(), parent.items().size())) {
    std::vector<Json>& items = parent.edit_items();
    items.erase(items.begin() + *index);
  } else {
    parent.erase(pointer.back());
  }
  return true;
}

bool perform(Json& root, const Json& operation) {
  const std::string& op = operation["op"].str();
  const auto path = parse_pointer(operation["path"].str());
  if (!path) return false;
  if (op == "add") return add(root, *path, operation["value"]);
  if (op == "remove") return remove(root, *path);
  if (op == "replace") return remove(root, *path) && add(root, *path, operation["value"]);
  if (op == "test") {
    const Json* found = locate(root, *path);
    return (found != nullptr ? *found : Json()) == operation["value"];
  }
  const auto from = parse_pointer(operation["from"].str());
  const Json* source = from ? locate(root, *from) : nullptr;
  if (source == nullptr) return false;
  const Json value = *source;
  return (op == "copy" || (op == "move" && remove(root, *from))) && add(root, *path, value);
}

Json without_abandoned(Json target, const Json& previous, const Json& configuration) {
  for (const auto& [key, value] : previous.members()) {
    if (!configuration[key] && target[key] == value) {
      target.erase(key);
    } else if (value.is_object() && target[key].is_object()) {
      target.set(key, without_abandoned(target[key], value, configuration[key]));
    }
  }
  return target;
}

}  // namespace

Result<Json> json_patched(Json target, const Json& operations) {
  for (const Json& operation : operations.items()) {
    if (!perform(target, operation)) {
      return Error{"cannot " + operation["op"].str() + " " + operation["path"].str()};
    }
  }
  return target;
}

Json applied(Json target, const Json& previous, const Json& configuration) {
  return merge_patched(without_abandoned(std::move(target), previous, configuration), configuration);
}

}  // namespace rayferry::memory
