// Counts for the whole process, and the allocation failures that tests ask for.
#pragma once

#include <atomic>
#include <cstdint>

#include "rt/base.h"

namespace rt {

struct Statistics {
  std::atomic<int64_t> live_allocations;
  std::atomic<int64_t> live_bytes;
  std::atomic<int64_t> peak_bytes;
  std::atomic<int64_t> total_allocations;
  std::atomic<int64_t> mapped_bytes;
  std::atomic<int64_t> live_objects;
};

inline constinit Statistics statistics;

void CountAllocation(uint64_t size);
void CountDeallocation(uint64_t size);
void CountObjects(int change);

rt_status* AdmitAllocation(uint64_t size);
// Fails `count` requests, from the `nth` after now. Returns how many failed since the last call.
uint64_t FailAllocations(uint64_t nth, uint64_t count);

}  // namespace rt
