#include "statistics.h"

#include <cinttypes>
#include <mutex>

#include "rt/object.h"

namespace rt {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

struct PlannedFailures {
  std::mutex mutex;
  uint64_t to_admit_first = 0;
  // Also read without the lock, so that a process with no planned failure never takes it.
  std::atomic<uint64_t> to_fail = 0;
  uint64_t failed = 0;
};

constinit PlannedFailures planned;

}  // namespace

void CountAllocation(uint64_t size) {
  statistics.live_allocations.fetch_add(1, kRelaxed);
  statistics.total_allocations.fetch_add(1, kRelaxed);
  const int64_t live = statistics.live_bytes.fetch_add(size, kRelaxed) + size;
  int64_t peak = statistics.peak_bytes.load(kRelaxed);
  while (live > peak && !statistics.peak_bytes.compare_exchange_weak(peak, live, kRelaxed)) continue;
}

void CountDeallocation(uint64_t size) {
  statistics.live_allocations.fetch_sub(1, kRelaxed);
  statistics.live_bytes.fetch_sub(size, kRelaxed);
}

void CountObjects(int change) { statistics.live_objects.fetch_add(change, kRelaxed); }

rt_status* AdmitAllocation(uint64_t size) {
  if (planned.to_fail.load(kRelaxed) == 0) return nullptr;
  std::lock_guard lock(planned.mutex);
  if (planned.to_fail == 0) return nullptr;
  if (planned.to_admit_first > 0) {
    planned.to_admit_first--;
    return nullptr;
  }
  planned.to_fail--;
  planned.failed++;
  return Fail(RT_RESOURCE_EXHAUSTED, "out of memory for %" PRIu64 " bytes, as failAllocations asked", size).Leak();
}

uint64_t FailAllocations(uint64_t nth, uint64_t count) {
  std::lock_guard lock(planned.mutex);
  planned.to_admit_first = nth > 0 ? nth - 1 : 0;
  planned.to_fail = count;
  return std::exchange(planned.failed, 0);
}

}  // namespace rt
