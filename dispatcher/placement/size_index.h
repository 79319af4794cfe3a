#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <ext/pb_ds/assoc_container.hpp>
#include <vector>

namespace rayferry::dispatcher {

// An amount of each of a few resources, in an order on which all its users agree. Rounding never makes an
// amount exceed a larger one, so it hides no value from a search.
using Amounts = std::array<float, 8>;

// A SizeIndex is a sorted map whose values point to something with a member `size`, of the type Amounts. Each
// subtree knows the least that any of its values has of each resource, so a search for a value that fits in
// some room skips the subtrees in which none can.
template <typename Key, typename Pointer>
class SizeIndex {
  template <typename ConstNode, typename Node, typename, typename>
  struct KeepLeast {
    using metadata_type = Amounts;  // libstdc++ neither constructs nor destroys it.
    void operator()(Node node, ConstNode none) const {
      // libstdc++ expects an update to write through this constant reference.
      auto& least = const_cast<Amounts&>(node.get_metadata());
      least = (*node)->second->size;
      for (const Node& child : {node.get_l_child(), node.get_r_child()}) {
        for (std::size_t i = 0; child != none && i < least.size(); ++i)
          least[i] = std::min(least[i], child.get_metadata()[i]);
      }
    }
  };
  using Tree = __gnu_pbds::tree<Key, Pointer, std::less<>, __gnu_pbds::rb_tree_tag, KeepLeast>;

 public:
  void insert(const Key& key, Pointer value) { tree_.insert({key, value}); }
  void erase(const Key& key) { tree_.erase(key); }
  auto begin() const { return tree_.begin(); }
  auto end() const { return tree_.end(); }

  // Returns the first value from that key onwards that is within `room` and passes the test, or null.
  template <typename Test>
  Pointer find(const Key& from, const Amounts& room, const Test& test) const {
    return find(tree_.node_begin(), from, room, test);
  }

  // Returns, for each resource, the first of the values that have least of it.
  std::vector<Pointer> smallest() const {
    std::vector<Pointer> found;
    for (std::size_t i = 0; !tree_.empty() && i < Amounts().size(); ++i) {
      Amounts room;
      room.fill(HUGE_VALF);
      room[i] = tree_.node_begin().get_metadata()[i];
      found.push_back(find(begin()->first, room, [](const auto&) { return true; }));
    }
    return found;
  }

 private:
  template <typename Test>
  Pointer find(typename Tree::node_const_iterator node, const Key& from, const Amounts& room,
               const Test& test) const {
    const auto fits = [&](const Amounts& size) {
      return std::ranges::equal(size, room, std::less_equal<>());
    };
    if (node == tree_.node_end() || !fits(node.get_metadata())) return nullptr;
    if (const auto& [key, value] = **node; !(key < from)) {
      if (Pointer earlier = find(node.get_l_child(), from, room, test)) return earlier;
      if (fits(value->size) && test(*value)) return value;
    }
    return find(node.get_r_child(), from, room, test);
  }

  Tree tree_;
};

}  // namespace rayferry::dispatcher
