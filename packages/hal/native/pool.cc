#include "pool.h"

#include <algorithm>
#include <bit>
#include <cinttypes>

#include "sweeper.h"

namespace rt::hal {
namespace {

constexpr uint64_t kUnit = 64;
// Sixteen classes for each doubling waste a sixteenth at most.
constexpr int kClassBits = 4;
// Where shapes keep changing, a block up to half again as large saves the page faults of a fresh one.
constexpr size_t kMaxClassesAbove = 8;
constexpr uint64_t kMinSizeForLargerBlock = 64 << 10;
// A pool that holds less is not worth a thread's attention.
constexpr uint64_t kMinSweptBytes = 4 << 20;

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

Pool::Pool(Ref<rt_device> device, const rt_driver& driver, uint64_t limit, uint64_t max_allocation_size)
    : device_(std::move(device)),
      driver_(driver),
      limit_(limit),
      max_allocation_size_(max_allocation_size ? max_allocation_size : UINT64_MAX) {}

Status Pool::Allocate(rt_memory_kind kind, uint64_t size, Usage& usage, Block* block) {
  RT_TRY(Process().admit_allocation(size));
  Lock lock(mutex_);
  if (!TakeShelved(kind, size, block)) {
    lock.unlock();
    RT_TRY(AllocateFresh(kind, size, block));
    lock.lock();
  }
  usage.allocated_bytes += size;
  usage.allocations++;
  usage.peak_bytes = std::max(usage.peak_bytes, usage.allocated_bytes - usage.freed_bytes);
  return nullptr;
}

bool Pool::TakeShelved(rt_memory_kind kind, uint64_t size, Block* block) {
  std::vector<Shelf>& shelves = shelves_[kind];
  size_t first = ClassOf(size);
  size_t end = std::min(first + 1 + (size < kMinSizeForLargerBlock ? 0 : kMaxClassesAbove), shelves.size());
  for (size_t size_class = first; size_class < end; size_class++) {
    if (shelves[size_class].blocks.empty()) continue;
    *block = TakeFrom(shelves[size_class]);
    return true;
  }
  return false;
}

Block Pool::TakeFrom(Shelf& shelf) {
  Block block = shelf.blocks.back();
  shelf.blocks.pop_back();
  shelf.unused = std::min(shelf.unused, shelf.blocks.size());
  pooled_bytes_ -= block.capacity;
  return block;
}

Status Pool::AllocateFresh(rt_memory_kind kind, uint64_t size, Block* block) {
  if (size > max_allocation_size_) {
    return Fail(RT_RESOURCE_EXHAUSTED,
                "cannot allocate %" PRIu64 " bytes: a buffer on this device has at most %" PRIu64, size,
                max_allocation_size_);
  }
  uint64_t capacity = CapacityOf(ClassOf(size));
  // What is too large to keep needs no rounding.
  if (capacity > std::min(limit_, max_allocation_size_)) capacity = std::max(size, kUnit);
  *block = {.kind = kind, .capacity = capacity};
  auto allocate = [&] { return ToStatus(driver_.allocate(device_.get(), kind, capacity, &block->memory)); };
  if (Status failure = allocate()) {
    // Another pool may keep memory of the same machine or GPU.
    bool has_trimmed = TrimSweptPools();
    uint64_t pooled_bytes = 0;
    Read({}, &pooled_bytes);
    if (!has_trimmed && pooled_bytes == 0) return failure;
    Trim();
    RT_TRY(allocate());
  }
  if (driver_.handle_of) block->handle = driver_.handle_of(device_.get(), block->memory);
  return nullptr;
}

void Pool::ReturnToDriver(const Block& block) { driver_.free(device_.get(), block.kind, block.capacity, block.memory); }

void Pool::Free(const Block& block, uint64_t size, Usage& usage) {
  size_t size_class = ClassOf(block.capacity);
  bool is_kept = block.capacity <= limit_ && block.capacity == CapacityOf(size_class);
  if (!is_kept) ReturnToDriver(block);
  Lock lock(mutex_);
  usage.freed_bytes += size;
  usage.frees++;
  if (!is_kept) return;
  while (pooled_bytes_ + block.capacity > limit_) {
    uint64_t excess = pooled_bytes_ + block.capacity - limit_;
    lock.unlock();
    Trim(excess);
    lock.lock();
  }
  std::vector<Shelf>& shelves = shelves_[block.kind];
  if (size_class >= shelves.size()) shelves.resize(size_class + 1);
  shelves[size_class].blocks.push_back(block);
  shelves[size_class].last_use = ++clock_;
  pooled_bytes_ += block.capacity;
  if (pooled_bytes_ >= kMinSweptBytes && !is_swept_) is_swept_ = StartSweeping(weak_from_this());
}

void Pool::Trim(uint64_t bytes) {
  std::vector<Block> taken;
  Lock lock(mutex_);
  for (uint64_t target = pooled_bytes_ - std::min(bytes, pooled_bytes_); pooled_bytes_ > target;) {
    Shelf* oldest = nullptr;
    for (std::vector<Shelf>& shelves : shelves_) {
      for (Shelf& shelf : shelves) {
        if (!shelf.blocks.empty() && (!oldest || shelf.last_use < oldest->last_use)) oldest = &shelf;
      }
    }
    while (!oldest->blocks.empty() && pooled_bytes_ > target) taken.push_back(TakeFrom(*oldest));
  }
  lock.unlock();
  for (const Block& block : taken) ReturnToDriver(block);
}

bool Pool::TrimUnused() {
  std::vector<Block> taken;
  Lock lock(mutex_);
  for (std::vector<Shelf>& shelves : shelves_) {
    for (Shelf& shelf : shelves) {
      auto first = shelf.blocks.begin();
      taken.insert(taken.end(), first, first + shelf.unused);
      shelf.blocks.erase(first, first + shelf.unused);
      shelf.unused = shelf.blocks.size();
    }
  }
  for (const Block& block : taken) pooled_bytes_ -= block.capacity;
  bool is_swept = is_swept_ = pooled_bytes_ > 0;
  lock.unlock();
  for (const Block& block : taken) ReturnToDriver(block);
  return is_swept;
}

Usage Pool::Read(const Usage& usage, uint64_t* pooled_bytes) {
  Lock lock(mutex_);
  *pooled_bytes = pooled_bytes_;
  return usage;
}

}  // namespace rt::hal
