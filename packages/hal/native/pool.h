// Keeps freed memory for reuse, so that the steady state allocates nothing and faults no page. What then lies unused
// for a few seconds goes back to the driver.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "rt/driver.h"
#include "rt/object.h"

namespace rt::hal {

// What one device has drawn from a pool, which it may share with others. The pool's mutex guards it.
struct Usage {
  uint64_t allocated_bytes = 0;
  uint64_t freed_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t allocations = 0;
  uint64_t frees = 0;
};

struct Block {
  rt_memory memory{};
  rt_memory_kind kind = RT_MEMORY_DEVICE;
  uint64_t capacity = 0;
  void* handle = nullptr;
};

// Any thread may use it.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  Pool(Ref<rt_device> device, const rt_driver& driver, uint64_t limit, uint64_t max_allocation_size);
  ~Pool() { Trim(); }

  Status Allocate(rt_memory_kind kind, uint64_t size, Usage& usage, Block* block);
  void Free(const Block& block, uint64_t size, Usage& usage);
  // Gives at least `bytes` back to the driver, or all that it has, starting with the sizes that were used longest ago.
  void Trim(uint64_t bytes = UINT64_MAX);
  // Gives back the blocks that nobody took since the last call. Returns whether it is worth calling again.
  bool TrimUnused();
  Usage Read(const Usage& usage, uint64_t* pooled_bytes);
  uint64_t limit() const { return limit_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  // The free blocks of one kind and size class, the most recently used last.
  struct Shelf {
    std::vector<Block> blocks;
    // How many have stayed since the last `TrimUnused`.
    size_t unused = 0;
    uint64_t last_use = 0;
  };

  bool TakeShelved(rt_memory_kind kind, uint64_t size, Block* block);
  Block TakeFrom(Shelf& shelf);
  Status AllocateFresh(rt_memory_kind kind, uint64_t size, Block* block);
  void ReturnToDriver(const Block& block);

  const Ref<rt_device> device_;
  const rt_driver driver_;
  const uint64_t limit_;
  const uint64_t max_allocation_size_;
  std::mutex mutex_;
  std::array<std::vector<Shelf>, 2> shelves_;
  uint64_t pooled_bytes_ = 0;
  uint64_t clock_ = 0;
  bool is_swept_ = false;
};

}  // namespace rt::hal
