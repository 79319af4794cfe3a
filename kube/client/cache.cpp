#include "kube/client/cache.h"

namespace rayferry::kube {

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
  // A list shows every write that was answered before it began. Trusting it over those also gets us past a
  // server that was restored from a backup.
  if (behind(at, object) && leads_.at(at).list == list_) return;
  leads_.erase(at);
  put(at, object);
  // Its memory is then used for the next item while still in the processor's cache.
  if (const auto entry = entries_.find(at); entry != entries_.end()) entry->second.object.shed();
}

void Cache::end_list(std::string list_version) {
  position_ = std::move(list_version);
  std::erase_if(leads_, [&](const auto& item) {
    const Lead& lead = item.second;
    return lead.list != list_ || (lead.removed_uid.empty() && !newer(lead.version, position_));
  });
  std::vector<Key> vanished;
  for (const auto& [key, entry] : entries_) {
    if (entry.list != list_ && !leads_.contains(key)) vanished.push_back(key);
  }
  for (const Key& key : vanished) erase(key, nullptr);
}

void Cache::changed(const Json& object) {
  if (const Key at = key(object); catch_up(at, object, false)) put(at, object);
}

void Cache::deleted(const Json& object) {
  if (const Key at = key(object); catch_up(at, object, true)) erase(at, object);
}

void Cache::wrote(const Json& object) {
  const Key at = key(object);
  if (!newer(version(object), position_) || behind(at, object) || !newer(version(object), version(get(at))))
    return;
  leads_[at] = {list_, version(object)};
  put(at, object);
}

void Cache::left(const Json& object) {
  const Key at = key(object);
  const Json cached = get(at);
  if (uid(cached) != uid(object) || !newer(version(object), version(cached))) return;
  leads_[at] = {list_, version(object)};
  erase(at, nullptr);
}

void Cache::removed(const Key& key, const std::string& uid, const Json& last) {
  const Json cached = get(key);
  if (uid.empty() || kube::uid(cached) != uid) return;
  leads_[key] = {list_, version(cached), uid};
  erase(key, last);
}

bool Cache::behind(const Key& key, const Json& object) const {
  const auto found = leads_.find(key);
  if (found == leads_.end()) return false;
  const Lead& lead = found->second;
  return newer(lead.version, version(object)) ||
         (!lead.removed_uid.empty() && lead.removed_uid == uid(object));
}

// Moves the position to an event, and tells whether the event is news.
bool Cache::catch_up(const Key& key, const Json& object, bool deletion) {
  position_ = version(object);
  const auto lead = leads_.find(key);
  if (lead == leads_.end()) return true;
  const bool news = !behind(key, object);
  if (news || (deletion && lead->second.removed_uid == uid(object))) leads_.erase(lead);
  return news;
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
  PackedJson packed(after);
  auto entry = entries_.find(key);
  const bool known = entry != entries_.end();
  // An object that only an own write has shown must not pass for listed.
  const std::uint64_t list = !leads_.contains(key) ? list_ : known ? entry->second.list : 0;
  if (known) entry->second.list = list;
  if (known && entry->second.object.text() == packed.text()) return;

  const std::size_t freed = known ? entry->second.object.text().size() : 0;
  if (options_.budget && packed.text().size() > *options_.budget + freed) {
    overflowed_ = true;
    return;
  }
  Json before = known && options_.on_change ? entry->second.object.unpack() : Json();
  if (before && uid(before) != uid(after)) {
    erase(key, std::exchange(before, nullptr));
  } else {
    recount(bytes_ - freed);
  }
  recount(bytes_ + packed.text().size());
  entries_.insert_or_assign(key, Entry{std::move(packed), list});
  notify(before, after);
}

void Cache::recount(std::size_t bytes) {
  if (options_.budget) *options_.budget = *options_.budget + bytes_ - bytes;
  bytes_ = bytes;
}

void Cache::erase(const Key& key, const Json& last) {
  const auto entry = entries_.extract(key);
  if (!entry) return;
  recount(bytes_ - entry.mapped().object.text().size());
  const Json cached = entry.mapped().object.unpack();
  notify(last && uid(last) == uid(cached) ? trimmed(last) : cached, nullptr);
}

void Cache::notify(const Json& before, const Json& after) const {
  if (options_.on_change) options_.on_change(before, after);
}

}  // namespace rayferry::kube
