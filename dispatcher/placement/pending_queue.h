#pragma once

#include <functional>
#include <map>
#include <set>

#include "dispatcher/model/plan.h"

namespace rayferry::dispatcher {

// The jobs that wait for room, in lanes of like jobs. When room appears, only the first of each lane is
// woken, and it wakes the next as it leaves. So the cost of placing a job does not grow with the backlog.
class Line {
 public:
  explicit Line(std::function<void(const Subject&)> wake) : wake_(std::move(wake)) {}

  // With no ticket, the job leaves.
  void update(const Subject& job, Rank rank, std::optional<Ticket> ticket);
  void room_changed(const Cluster& worker) const;

  bool is_first(const Subject& job, Rank rank, const std::string& lane) const;
  bool is_outranked(Rank rank, const std::vector<std::string>& clusters) const;

 private:
  using Member = std::pair<Rank, Subject>;
  struct Lane {
    Ticket ticket;
    std::set<Member> members;
    const Member& first() const { return *members.begin(); }
  };
  using Lanes = std::map<std::string, Lane>;
  struct Place {
    Lanes::iterator lane;
    Rank rank;
  };

  void leave(const Subject& job, const Place& place);
  void wake_those_below(Rank rank) const;

  std::function<void(const Subject&)> wake_;
  Lanes lanes_;
  std::map<Subject, Place> places_;
};

}  // namespace rayferry::dispatcher
