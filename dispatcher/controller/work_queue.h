#pragma once

#include <deque>
#include <set>

#include "dispatcher/model/object_ref.h"

namespace rayferry::dispatcher {

// The objects that need a decision, each at most once. Those with no rank are urgent, and go first, in the
// order in which they came. The others follow by rank.
class WorkQueue {
 public:
  struct Item {
    ObjectRef ref;
    Instant since;
  };

  void add(const ObjectRef& ref, std::optional<Rank> rank, Instant now) {
    const auto [entry, is_new] = entries_.try_emplace(ref, Entry{rank, now});
    Entry& known = entry->second;
    if (!is_new) {
      if (!known.rank || known.rank == rank) return;
      ranked_.erase({*known.rank, entry});
      known.rank = rank;
    }
    rank ? void(ranked_.insert({*rank, entry})) : urgent_.push_back(entry);
  }

  std::size_t size() const { return entries_.size(); }
  bool has_urgent() const { return !urgent_.empty(); }
  std::optional<Rank> first_rank() const {
    return ranked_.empty() ? std::nullopt : std::optional(ranked_.begin()->rank);
  }

  std::optional<Item> take(bool only_urgent) {
    Entries::iterator entry;
    if (!urgent_.empty()) {
      entry = urgent_.front();
      urgent_.pop_front();
    } else if (!only_urgent && !ranked_.empty()) {
      entry = ranked_.extract(ranked_.begin()).value().entry;
    } else {
      return std::nullopt;
    }
    auto node = entries_.extract(entry);
    return Item{std::move(node.key()), node.mapped().since};
  }

 private:
  struct Entry {
    std::optional<Rank> rank;
    Instant since;
  };
  using Entries = std::map<ObjectRef, Entry>;
  struct Ranked {
    Rank rank;
    Entries::iterator entry;
    bool operator<(const Ranked& other) const {
      return rank != other.rank ? rank < other.rank : entry->first < other.entry->first;
    }
  };

  Entries entries_;
  std::deque<Entries::iterator> urgent_;
  std::set<Ranked> ranked_;
};

}  // namespace rayferry::dispatcher
