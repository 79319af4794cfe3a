#pragma once

#include <fmt/core.h>

#include <map>
#include <memory>

#include "base/clock.h"

namespace rayferry::server {

// Counts the requests that are open, since each of them holds two connections and their buffers.
class StreamLimits {
 public:
  static constexpr int kForEachUser = 100;
  static constexpr int kInAll = 500;

  // The request counts until the handle goes.
  Result<Handle> admit(const std::string& user) {
    const auto own = counts_->by_user.find(user);
    if (own != counts_->by_user.end() && own->second >= kForEachUser)
      return Error{fmt::format("you have {} streams open, which is the limit for one user", kForEachUser)};
    if (counts_->in_all >= kInAll)
      return Error{fmt::format("rayferry has {} streams open, which is its limit", kInAll)};
    ++counts_->by_user[user];
    ++counts_->in_all;
    return Handle([counts = counts_, user] {
      --counts->in_all;
      if (--counts->by_user[user] == 0) counts->by_user.erase(user);
    });
  }

 private:
  struct Counts {
    std::map<std::string, int> by_user;
    int in_all = 0;
  };
  std::shared_ptr<Counts> counts_ = std::make_shared<Counts>();
};

}  // namespace rayferry::server
