#pragma once

#include <list>
#include <string>
#include <unordered_map>

namespace rayferry {

// RecentValues remembers what has been made of the texts that were used most recently. It keeps one text for
// each key, and a key is only a hint at where to look.
template <typename Value>
class RecentValues {
 public:
  struct Entry {
    std::size_t key;
    std::string text;
    Value value;
  };

  explicit RecentValues(std::size_t max_text_bytes) : max_bytes_(max_text_bytes) {}

  // Returns the entry with whose text `input` begins, or null. It is valid until the next call of `add`.
  const Entry* find(std::size_t key, std::string_view input) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end() || !input.starts_with(found->second->text)) return nullptr;
    entries_.splice(entries_.end(), entries_, found->second);
    return &*found->second;
  }

  void add(std::size_t key, std::string_view text, Value value) {
    // One large text must not push out all the others.
    if (text.size() > max_bytes_ / 8) return;
    erase(key);
    by_key_[key] = entries_.insert(entries_.end(), {key, std::string(text), std::move(value)});
    for (bytes_ += text.size(); bytes_ > max_bytes_;) erase(entries_.front().key);
  }

 private:
  void erase(std::size_t key) {
    const auto found = by_key_.extract(key);
    if (!found) return;
    bytes_ -= found.mapped()->text.size();
    entries_.erase(found.mapped());
  }

  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<std::size_t, typename std::list<Entry>::iterator> by_key_;
};

}  // namespace rayferry
