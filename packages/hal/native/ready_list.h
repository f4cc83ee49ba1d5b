// The operations of one device that wait no longer, and the order in which they run. Each model has a lane, in which
// its operations keep their order, and the lanes take turns.
#pragma once

#include <cstdint>
#include <list>
#include <map>

namespace rt::hal {

struct Operation;

// For operations that take no time and let others go on or free memory. It comes before all others.
inline constexpr uint32_t kUrgentLane = 0;
// For work that belongs to no model, and for collectives, which every rank must run in the same order.
inline constexpr uint32_t kCommonLane = 1;

class ReadyList {
 public:
  using Place = std::list<Operation*>::iterator;

  bool empty() const { return lanes_.empty(); }

  Place Add(uint32_t lane, Operation* operation) {
    std::list<Operation*>& operations = lanes_[lane];
    return operations.insert(operations.end(), operation);
  }

  // For an operation that was taken, and could not be run after all.
  Place PutBack(uint32_t lane, Operation* operation) {
    std::list<Operation*>& operations = lanes_[lane];
    return operations.insert(operations.begin(), operation);
  }

  void Remove(uint32_t lane, Place place) {
    auto found = lanes_.find(lane);
    found->second.erase(place);
    if (found->second.empty()) lanes_.erase(found);
  }

  // The operation to run next, or null. An `only_lane` other than kUrgentLane shuts out the rest.
  Operation* Next(uint32_t only_lane) const {
    if (lanes_.empty()) return nullptr;
    auto lane = lanes_.begin();
    if (lane->first == kUrgentLane) return lane->second.front();
    if (only_lane != kUrgentLane) {
      lane = lanes_.find(only_lane);
      return lane == lanes_.end() ? nullptr : lane->second.front();
    }
    auto later = lanes_.lower_bound(next_lane_);
    return (later == lanes_.end() ? lane : later)->second.front();
  }

  // The next turn goes to this lane, or else to the first after it that has work.
  void ContinueAt(uint32_t lane) { next_lane_ = lane; }

 private:
  // None of them is empty.
  std::map<uint32_t, std::list<Operation*>> lanes_;
  uint32_t next_lane_ = 0;
};

}  // namespace rt::hal
