#pragma once

#include <map>

#include "kube/meta/object.h"
#include "kube/meta/packed_json.h"

namespace rayferry::kube {

struct CacheOptions {
  std::function<Json(Json)> trim;
  std::function<void(const Json& before, const Json& after)> on_change;
  std::shared_ptr<std::size_t> budget;
};

// A Cache holds the objects of one resource. It merges three sources that race each other: lists, the watch,
// and the replies to this process's own writes. No object ever goes back to an older state. It does no I/O.
class Cache {
 public:
  explicit Cache(CacheOptions options) : options_(std::move(options)) {}
  ~Cache() { recount(0); }
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  Json get(const Key& key) const;
  std::vector<Key> keys() const;
  std::size_t size() const { return entries_.size(); }
  // Returns the resourceVersion up to which the list and the watch have been applied.
  const std::string& position() const { return position_; }
  // Returns true if an object has been left out for lack of room since the last list began.
  bool overflowed() const { return overflowed_; }

  // Call begin_list before asking for a consistent list. Each item takes effect at once, so that no second
  // copy of the cache is needed. Objects that the list lacks are removed only by end_list.
  void begin_list();
  void listed(const Json& object);
  void end_list(std::string list_version);

  void changed(const Json& object) { apply_event(object, false); }
  void deleted(const Json& object) { apply_event(object, true); }
  void bookmark(std::string version) { position_ = std::move(version); }

  // These three apply the result of a successful write before the watch reports it.
  void assume(const Json& object);
  // The write has taken the object out of the selection. Unlike a deleted object, it may come back.
  void assume_unselected(const Json& object);
  // `last` is the object's final content, if known.
  void assume_deleted(const Key& key, const std::string& uid, const Json& last);

 private:
  struct Entry {
    Entry(Json document, std::size_t size, std::uint64_t list)
        : object(std::move(document), size), list(list) {}

    PackedJson object;
    // This numbers the last list that held the object, or after which the watch showed it.
    std::uint64_t list;
  };
  // An AssumedWrite is what the reply to a write has shown about a key, and the watch has not shown yet.
  struct AssumedWrite {
    std::uint64_t list;  // This numbers the last list that began before the reply arrived.
    std::string version;
    std::string removed_uid;
  };

  bool is_stale(const Key& key, const Json& object) const;
  void apply_event(const Json& object, bool deletion);
  Json trimmed(const Json& object) const;
  void put(const Key& key, const Json& object);
  void recount(std::size_t bytes);
  void erase(const Key& key, const Json& last);
  void notify(const Json& before, const Json& after) const;

  CacheOptions options_;
  std::map<Key, Entry> entries_;
  std::map<Key, AssumedWrite> assumed_;
  std::string position_;
  std::uint64_t list_ = 0;
  std::size_t bytes_ = 0;
  bool overflowed_ = false;
};

}  // namespace rayferry::kube
