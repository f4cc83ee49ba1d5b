// Keeps a device's freed memory for reuse, so that the steady state allocates nothing and faults no page.
#pragma once

#include <array>
#include <mutex>
#include <vector>

#include "rt/driver.h"
#include "rt/object.h"

namespace rt::hal {

struct PoolStatistics {
  uint64_t allocated_bytes = 0;
  uint64_t freed_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t allocations = 0;
  uint64_t frees = 0;
  uint64_t pooled_bytes = 0;
};

// Any thread may use it.
class Pool {
 public:
  // `device` must outlive it.
  Pool(rt_device* device, uint64_t limit) : device_(device), limit_(limit) {}
  ~Pool() { Trim(); }

  Status Allocate(rt_memory_kind kind, uint64_t size, rt_memory* memory);
  void Free(rt_memory_kind kind, uint64_t size, rt_memory memory);
  // Gives all that it keeps back to the driver. Returns whether there was any.
  bool Trim();
  PoolStatistics Statistics();
  uint64_t limit() const { return limit_; }

 private:
  // Blocks by size class, for each kind of memory.
  using Shelves = std::array<std::vector<std::vector<rt_memory>>, 2>;

  void CountAllocation(uint64_t size);

  rt_device* const device_;
  const uint64_t limit_;
  std::mutex mutex_;
  Shelves shelves_;
  PoolStatistics statistics_;
};

}  // namespace rt::hal
