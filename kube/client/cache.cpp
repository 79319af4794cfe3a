#include "kube/client/cache.h"

namespace rayferry::kube {
namespace {

constexpr std::size_t kLongList = 200;

}  // namespace

Json Cache::get(const Key& key) const {
  const auto entry = entries_.find(key);
  return entry == entries_.end() ? Json() : entry->second.object.unpack();
}

std::vector<Key> Cache::keys() const {
  std::vector<Key> keys;
  keys.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) keys.push_back(key);
  return keys;
}

void Cache::begin_list() {
  ++list_;
  overflowed_ = false;
}

void Cache::listed(const Json& object) {
  const Key at = key(object);
  // A list includes every write that was answered before the list began. Trusting the list over such writes
  // also lets the cache recover when the server is restored from a backup.
  if (is_stale(at, object) && assumed_.at(at).list == list_) return;
  assumed_.erase(at);
  put(at, object);
  // A long list must not push out the objects that are being worked on.
  if (const auto entry = entries_.find(at); entry != entries_.end() && size() > kLongList)
    entry->second.object.shed();
}

void Cache::end_list(std::string list_version) {
  position_ = std::move(list_version);
  std::erase_if(assumed_, [&](const auto& item) {
    const AssumedWrite& write = item.second;
    return write.list != list_ || (write.removed_uid.empty() && !newer(write.version, position_));
  });
  std::vector<Key> vanished;
  for (const auto& [key, entry] : entries_) {
    if (entry.list != list_ && !assumed_.contains(key)) vanished.push_back(key);
  }
  for (const Key& key : vanished) erase(key, nullptr);
}

void Cache::assume(const Json& object) {
  const Key at = key(object);
  if (!newer(version(object), position_) || is_stale(at, object) || !newer(version(object), version(get(at))))
    return;
  assumed_[at] = {list_, version(object)};
  put(at, object);
}

void Cache::assume_unselected(const Json& object) {
  const Key at = key(object);
  const Json cached = get(at);
  if (uid(cached) != uid(object) || !newer(version(object), version(cached))) return;
  assumed_[at] = {list_, version(object)};
  erase(at, nullptr);
}

void Cache::assume_deleted(const Key& key, const std::string& uid, const Json& last) {
  const Json cached = get(key);
  if (uid.empty() || kube::uid(cached) != uid) return;
  assumed_[key] = {list_, version(cached), uid};
  erase(key, last);
}

bool Cache::is_stale(const Key& key, const Json& object) const {
  const auto found = assumed_.find(key);
  if (found == assumed_.end()) return false;
  const AssumedWrite& write = found->second;
  return newer(write.version, version(object)) ||
         (!write.removed_uid.empty() && write.removed_uid == uid(object));
}

// An event that is older than an assumed write only moves the position.
void Cache::apply_event(const Json& object, bool deletion) {
  const Key at = key(object);
  position_ = version(object);
  if (!is_stale(at, object)) {
    assumed_.erase(at);
    deletion ? erase(at, object) : put(at, object);
  } else if (deletion && assumed_.at(at).removed_uid == uid(object)) {
    assumed_.erase(at);
  }
}

Json Cache::trimmed(const Json& object) const {
  if (!options_.trim) return object;
  Json result = options_.trim(object);
  for (const char* field : {"name", "namespace", "uid", "resourceVersion"}) {
    const Json& value = object["metadata"][field];
    if (result["metadata"][field] != value) result.set({"metadata", field}, value);
  }
  return result;
}

void Cache::put(const Key& key, const Json& object) {
  const Json after = trimmed(object);
  const auto entry = entries_.find(key);
  const bool known = entry != entries_.end();
  // An object that is known only from an assumed write must not count as listed.
  const std::uint64_t list = !assumed_.contains(key) ? list_ : known ? entry->second.list : 0;
  if (known) entry->second.list = list;
  Json before = known ? entry->second.object.unpack() : Json();
  if (before == after) return;

  const std::size_t needed = text_size(after);
  const std::size_t freed = known ? entry->second.object.size() : 0;
  if (options_.budget && needed > *options_.budget + freed) {
    overflowed_ = true;
    return;
  }
  if (known && uid(before) != uid(after)) {
    erase(key, std::exchange(before, nullptr));
  } else if (known) {
    recount(bytes_ - freed);
    entries_.erase(entry);
  }
  recount(bytes_ + needed);
  entries_.try_emplace(key, after, needed, list);
  notify(before, after);
}

void Cache::recount(std::size_t bytes) {
  if (options_.budget) *options_.budget = *options_.budget + bytes_ - bytes;
  bytes_ = bytes;
}

void Cache::erase(const Key& key, const Json& last) {
  const auto entry = entries_.extract(key);
  if (!entry) return;
  recount(bytes_ - entry.mapped().object.size());
  const Json cached = entry.mapped().object.unpack();
  notify(last && uid(last) == uid(cached) ? trimmed(last) : cached, nullptr);
}

void Cache::notify(const Json& before, const Json& after) const {
  if (options_.on_change) options_.on_change(before, after);
}

}  // namespace rayferry::kube
