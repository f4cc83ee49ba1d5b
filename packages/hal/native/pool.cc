#include "pool.h"

#include <algorithm>
#include <bit>

namespace rt::hal {
namespace {

constexpr uint64_t kUnit = 64;
// Sixteen classes for each doubling waste a sixteenth at most.
constexpr int kClassBits = 4;

size_t ClassOf(uint64_t size) {
  uint64_t units = (std::max<uint64_t>(size, 1) - 1) / kUnit;
  int shift = std::max(int(std::bit_width(units)) - kClassBits - 1, 0);
  return (size_t(shift) << kClassBits) + (units >> shift);
}

uint64_t CapacityOf(size_t size_class) {
  int shift = std::max(int(size_class >> kClassBits) - 1, 0);
  return ((size_class - (size_t(shift) << kClassBits) + 1) << shift) * kUnit;
}

}  // namespace

Status Pool::Allocate(rt_memory_kind kind, uint64_t size, rt_memory* memory) {
  RT_TRY(Process().admit_allocation(size));
  size_t size_class = ClassOf(size);
  uint64_t capacity = CapacityOf(size_class);
  {
    std::lock_guard lock(mutex_);
    if (size_class < shelves_[kind].size() && !shelves_[kind][size_class].empty()) {
      *memory = shelves_[kind][size_class].back();
      shelves_[kind][size_class].pop_back();
      statistics_.pooled_bytes -= capacity;
      CountAllocation(size);
      return nullptr;
    }
  }
  // What is too large to keep needs no rounding.
  uint64_t request = capacity > limit_ ? std::max(size, kUnit) : capacity;
  Status status = ToStatus(device_->driver->allocate(device_, kind, request, memory));
  if (status && Trim()) status = ToStatus(device_->driver->allocate(device_, kind, request, memory));
  if (status) return status;
  std::lock_guard lock(mutex_);
  CountAllocation(size);
  return nullptr;
}

void Pool::Free(rt_memory_kind kind, uint64_t size, rt_memory memory) {
  size_t size_class = ClassOf(size);
  uint64_t capacity = CapacityOf(size_class);
  if (capacity > limit_) device_->driver->free(device_, kind, std::max(size, kUnit), memory);
  std::unique_lock lock(mutex_);
  statistics_.freed_bytes += size;
  statistics_.frees++;
  if (capacity > limit_) return;
  // A full pool holds sizes that have gone out of use, so it starts afresh.
  while (statistics_.pooled_bytes + capacity > limit_) {
    lock.unlock();
    Trim();
    lock.lock();
  }
  if (size_class >= shelves_[kind].size()) shelves_[kind].resize(size_class + 1);
  shelves_[kind][size_class].push_back(memory);
  statistics_.pooled_bytes += capacity;
}

bool Pool::Trim() {
  Shelves taken;
  {
    std::lock_guard lock(mutex_);
    if (std::exchange(statistics_.pooled_bytes, 0) == 0) return false;
    taken.swap(shelves_);
  }
  for (rt_memory_kind kind : {RT_MEMORY_DEVICE, RT_MEMORY_STAGING}) {
    for (size_t size_class = 0; size_class < taken[kind].size(); size_class++) {
      for (rt_memory memory : taken[kind][size_class]) {
        device_->driver->free(device_, kind, CapacityOf(size_class), memory);
      }
    }
  }
  return true;
}

PoolStatistics Pool::Statistics() {
  std::lock_guard lock(mutex_);
  return statistics_;
}

void Pool::CountAllocation(uint64_t size) {
  statistics_.allocated_bytes += size;
  statistics_.allocations++;
  statistics_.peak_bytes = std::max(statistics_.peak_bytes, statistics_.allocated_bytes - statistics_.freed_bytes);
}

}  // namespace rt::hal
