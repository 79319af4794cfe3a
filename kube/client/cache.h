#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "kube/meta/object.h"
#include "kube/meta/packed_json.h"

namespace rayferry::kube {

struct CacheOptions {
  std::function<Json(Json)> trim;
  std::function<void(const Json& before, const Json& after)> on_change;
  std::shared_ptr<std::size_t> budget;
};

// The objects of one resource, merged from three sources that race each other: lists, the watch and the
// replies to one's own writes. No object ever goes back to an older state. It does no I/O.
class Cache {
 public:
  explicit Cache(CacheOptions options) : options_(std::move(options)) {}
  ~Cache() { recount(0); }
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  Json get(const Key& key) const;
  std::vector<Key> keys() const;
  std::size_t size() const { return entries_.size(); }
  // The resourceVersion up to which list and watch have been applied.
  const std::string& position() const { return position_; }
  // An object was left out for lack of room, since the last list began.
  bool overflowed() const { return overflowed_; }

  // Call it before asking for a consistent list. Items count at once, so that no second copy of the cache is
  // needed; what the list lacks goes only at its end.
  void begin_list();
  void listed(const Json& object);
  void end_list(std::string list_version);

  void changed(const Json& object);
  void deleted(const Json& object);
  void bookmark(std::string version) { position_ = std::move(version); }

  void wrote(const Json& object);
  // The write has taken it out of the selection. Unlike one that was removed, it may come back.
  void left(const Json& object);
  // `last` is the object's final content, if known.
  void removed(const Key& key, const std::string& uid, const Json& last);

 private:
  struct Entry {
    PackedJson object;
    std::uint64_t list;  // The last list that held the object, or that the watch showed it after.
  };
  // What own writes have shown of a key, and the watch has not yet.
  struct Lead {
    std::uint64_t list;  // The last list that began before the reply came.
    std::string version;
    std::string removed_uid;
  };

  bool behind(const Key& key, const Json& object) const;
  bool catch_up(const Key& key, const Json& object, bool deletion);
  Json trimmed(const Json& object) const;
  void put(const Key& key, const Json& object);
  void recount(std::size_t bytes);
  void erase(const Key& key, const Json& last);
  void notify(const Json& before, const Json& after) const;

  CacheOptions options_;
  std::map<Key, Entry> entries_;
  std::map<Key, Lead> leads_;
  std::string position_;
  std::uint64_t list_ = 0;
  std::size_t bytes_ = 0;
  bool overflowed_ = false;
};

}  // namespace rayferry::kube
