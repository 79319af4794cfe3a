#include "dispatcher/placement/pending_queue.h"

#include <algorithm>

namespace rayferry::dispatcher {

void Line::update(const Subject& job, Rank rank, std::optional<Ticket> ticket) {
  if (const auto place = places_.find(job); place != places_.end()) {
    if (ticket && ticket->lane == place->second.lane->first && rank == place->second.rank) return;
    leave(job, places_.extract(place).mapped());
  }
  if (!ticket) return;
  const auto [lane, is_new] = lanes_.try_emplace(ticket->lane);
  if (is_new) lane->second.ticket = std::move(*ticket);
  auto& members = lane->second.members;
  const auto member = members.emplace(rank, job).first;
  places_.emplace(job, Place{lane, rank});
  if (is_new) {
    wake_those_below(rank);
  } else if (member == members.begin()) {
    wake_(std::next(member)->second);
  }
}

void Line::leave(const Subject& job, const Place& place) {
  Lane& lane = place.lane->second;
  const bool was_first = lane.first().second == job;
  lane.members.erase({place.rank, job});
  if (lane.members.empty()) {
    lanes_.erase(place.lane);
    wake_those_below(place.rank);
  } else if (was_first) {
    wake_(lane.first().second);
  }
}

// Whether they may keep offers on full workers depends on who waits ahead of them.
void Line::wake_those_below(Rank rank) const {
  for (const auto& [name, lane] : lanes_) {
    if (lane.first().first.minus_priority > rank.minus_priority) wake_(lane.first().second);
  }
}

void Line::room_changed(const Cluster& worker) const {
  for (const auto& [name, lane] : lanes_) {
    const Ticket& ticket = lane.ticket;
    if (!std::ranges::binary_search(ticket.clusters, worker.name)) continue;
    const Room room = worker.quota.room(worker.queue_for(ticket.queue), ticket.demand);
    if (room.promising() || room.may_preempt || room.contested) wake_(lane.first().second);
  }
}

bool Line::is_first(const Subject& job, Rank rank, const std::string& lane) const {
  const auto found = lanes_.find(lane);
  return found == lanes_.end() || found->second.first().second == job ||
         Member(rank, job) < found->second.first();
}

bool Line::is_outranked(Rank rank, const std::vector<std::string>& clusters) const {
  return std::ranges::any_of(lanes_, [&](const auto& entry) {
    const Lane& lane = entry.second;
    return lane.first().first.minus_priority < rank.minus_priority &&
           std::ranges::find_first_of(lane.ticket.clusters, clusters) != lane.ticket.clusters.end();
  });
}

}  // namespace rayferry::dispatcher
