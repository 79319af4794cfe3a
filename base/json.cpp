#include "base/json.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace rayferry {
namespace {

using Items = std::vector<Json>;
using Members = std::vector<Json::Member>;

template <typename T>
const T& none() {
  static const T kNone;
  return kNone;
}

template <typename List>
auto lower_bound(List& members, std::string_view key) {
  return std::lower_bound(members.begin(), members.end(), key,
                          [](const Json::Member& member, std::string_view k) { return member.key < k; });
}

template <typename Keys>
Json& erase_path(Json& root, const Keys& path) {
  if (path.size() == 0) return root;
  // The path is looked up first, because editing would create the parents and unshare them.
  const Json* found = &root;
  for (auto key = path.begin(); key + 1 != path.end(); ++key) found = &(*found)[*key];
  const auto place = lower_bound(found->members(), *(path.end() - 1));
  if (place == found->members().end() || place->key != *(path.end() - 1)) return root;
  Json* parent = &root;
  for (auto key = path.begin(); key + 1 != path.end(); ++key) parent = &parent->edit(*key);
  parent->erase(*(path.end() - 1));
  return root;
}

template <typename Keys>
Json& edit_path(Json& root, const Keys& path) {
  Json* found = &root;
  for (const auto& key : path) found = &found->edit(key);
  return *found;
}

}  // namespace

Json::Json(double value)
    : type_(std::isfinite(value) ? Type::kReal : Type::kNull), integer_(std::bit_cast<std::int64_t>(value)) {}
Json::Json(std::string value)
    : type_(Type::kString), shared_(std::make_shared<std::string>(std::move(value))) {}
Json::Json(std::string_view value) : Json(std::string(value)) {}
Json::Json(const char* value) : Json(std::string(value)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept
    : type_(std::exchange(other.type_, Type::kNull)),
      integer_(other.integer_),
      shared_(std::move(other.shared_)) {}
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  type_ = other.type_;
  integer_ = other.integer_;
  shared_.swap(other.shared_);
  return *this;
}

template <typename T>
T& Json::own(Type type) {
  if (type_ != type) {
    type_ = type;
    shared_ = std::make_shared<T>();
  } else if (shared_.use_count() > 1) {
    shared_ = std::make_shared<T>(*static_cast<const T*>(shared_.get()));
  }
  return *static_cast<T*>(shared_.get());
}

Json Json::array(Items items) {
  Json result;
  result.own<Items>(Type::kArray) = std::move(items);
  return result;
}

Json Json::strings(const std::vector<std::string>& items) { return array(Items(items.begin(), items.end())); }

Json Json::object() { return object({}); }

Json Json::object(Members members) {
  const auto out_of_order = [](const Member& a, const Member& b) { return a.key >= b.key; };
  if (std::adjacent_find(members.begin(), members.end(), out_of_order) != members.end()) {
    std::reverse(members.begin(), members.end());
    std::stable_sort(members.begin(), members.end(),
                     [](const Member& a, const Member& b) { return a.key < b.key; });
    members.erase(std::unique(members.begin(), members.end(), out_of_order), members.end());
  }
  Json result;
  result.own<Members>(Type::kObject) = std::move(members);
  return result;
}

double Json::real() const {
  return type_ == Type::kReal ? std::bit_cast<double>(integer_) : static_cast<double>(integer());
}

const std::string& Json::str() const {
  return is_string() ? *static_cast<const std::string*>(shared_.get()) : none<std::string>();
}

const Items& Json::items() const {
  return is_array() ? *static_cast<const Items*>(shared_.get()) : none<Items>();
}

const Members& Json::members() const {
  return is_object() ? *static_cast<const Members*>(shared_.get()) : none<Members>();
}

const Json& Json::operator[](std::string_view key) const {
  for (const Member& member : members()) {
    if (member.key == key) return member.value;
  }
  return none<Json>();
}

const Json& Json::item(std::size_t index) const {
  return index < items().size() ? items()[index] : none<Json>();
}

const Json& Json::at(std::span<const std::string> path) const {
  const Json* found = this;
  for (const std::string& key : path) found = &(*found)[key];
  return *found;
}

const Json& Json::find(std::string_view key, std::string_view value) const {
  for (const Json& candidate : items()) {
    if (const Json& member = candidate[key]; member.is_string() && member.str() == value) return candidate;
  }
  return none<Json>();
}

Json& Json::edit(std::string_view key) {
  auto& list = own<Members>(Type::kObject);
  auto place = lower_bound(list, key);
  if (place == list.end() || place->key != key) place = list.insert(place, {std::string(key), {}});
  return place->value;
}

Json& Json::edit(Path path) { return edit_path(*this, path); }
Json& Json::edit_at(std::span<const std::string> path) { return edit_path(*this, path); }
Items& Json::edit_items() { return own<Items>(Type::kArray); }

Json& Json::set(std::string_view key, Json value) {
  edit(key) = std::move(value);
  return *this;
}

Json& Json::set(Path path, Json value) {
  edit(path) = std::move(value);
  return *this;
}

Json& Json::push(Json item) {
  edit_items().push_back(std::move(item));
  return *this;
}

Json& Json::erase(std::string_view key) {
  const auto place = lower_bound(members(), key);
  if (place == members().end() || place->key != key) return *this;
  const auto index = place - members().begin();
  auto& list = own<Members>(Type::kObject);
  list.erase(list.begin() + index);
  return *this;
}

Json& Json::erase(Path path) { return erase_path(*this, path); }
Json& Json::erase_at(std::span<const std::string> path) { return erase_path(*this, path); }

bool operator==(const Json& a, const Json& b) {
  using Type = Json::Type;
  const auto is_number = [](const Json& v) { return v.type_ == Type::kInteger || v.type_ == Type::kReal; };
  if (a.type_ != b.type_) return is_number(a) && is_number(b) && a.real() == b.real();
  switch (a.type_) {
    case Type::kNull:
      return true;
    case Type::kString:
      return a.str() == b.str();
    case Type::kArray:
      return a.shared_ == b.shared_ || a.items() == b.items();
    case Type::kObject:
      return a.shared_ == b.shared_ || a.members() == b.members();
    default:
      return a.integer_ == b.integer_;
  }
}

Json merge_diff(const Json& from, const Json& to) {
  if (!from.is_object() || !to.is_object()) return to;
  Members patch;
  for (const auto& [key, value] : to.members()) {
    if (from[key] != value) patch.push_back({key, merge_diff(from[key], value)});
  }
  for (const auto& [key, value] : from.members()) {
    if (value && !to[key]) patch.push_back({key, nullptr});
  }
  return Json::object(std::move(patch));
}

Json merge_patched(Json target, const Json& patch) {
  if (!patch.is_object()) return patch;
  if (!target.is_object()) target = Json::object();
  for (const auto& [key, value] : patch.members()) {
    if (value) {
      Json& member = target.edit(key);
      member = merge_patched(std::move(member), value);
    } else {
      target.erase(key);
    }
  }
  return target;
}

}  // namespace rayferry
