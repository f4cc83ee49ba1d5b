#include "allocator.h"

#include <bit>
#include <cinttypes>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "platform/address_space.h"
#include "sanitizers.h"
#include "statistics.h"

namespace rt {
namespace {

constexpr uint64_t kAlignment = 64;
// Blocks up to this size share slabs, as a process may only have some 65,000 mappings.
constexpr uint64_t kLargestSmallBlock = 256 << 10;
constexpr uint64_t kSlabSize = 1 << 20;
constexpr uint64_t kRedZone = RT_ASAN ? kAlignment : 0;

bool IsSmall(uint64_t size) { return size <= kLargestSmallBlock - kRedZone; }

// Four sizes for each doubling, so a block wastes a fifth at most.
uint64_t SmallBlockSize(uint64_t size) {
  const uint64_t needed = std::max<uint64_t>(size + kRedZone, 1);
  return RoundUp(needed, std::max(kAlignment, std::bit_floor(needed) / 4));
}

// Kernels read a little past either end of a buffer and discard what they get, as a last vector load or a padded
// sample does. A page on each side keeps that from faulting.
uint64_t WithSlack(uint64_t size) { return RoundUp(size, PageSize()) + 2 * PageSize(); }

uint8_t* MapBlock(uint64_t size) {
  const uint64_t mapped_size = WithSlack(size);
  uint8_t* block = ReserveAddresses(mapped_size);
  if (!block) return nullptr;
  if (!CommitMemory(block, mapped_size)) {
    ReleaseAddresses(block, mapped_size);
    return nullptr;
  }
  Poison(block + PageSize() + size, mapped_size - PageSize() - size);
  return block + PageSize();
}

void UnmapBlock(uint8_t* block, uint64_t size) {
  Unpoison(block + size, WithSlack(size) - PageSize() - size);
  ReleaseAddresses(block - PageSize(), WithSlack(size));
}

class Slabs {
 public:
  uint8_t* Take(uint64_t block_size) {
    std::lock_guard lock(mutex_);
    std::set<uint8_t*>& with_room = with_room_[block_size];
    if (with_room.empty()) {
      uint8_t* memory = MapBlock(kSlabSize);
      if (!memory) return nullptr;
      Poison(memory, kSlabSize);
      with_room.insert(memory);
    }
    uint8_t* memory = *with_room.begin();
    Slab& slab = slabs_[memory];
    // With none freed, the blocks in use are exactly the first ones.
    uint32_t index = slab.in_use;
    if (!slab.freed.empty()) {
      index = slab.freed.back();
      slab.freed.pop_back();
    }
    if (++slab.in_use == kSlabSize / block_size) with_room.erase(memory);
    return memory + index * block_size;
  }

  void Return(uint8_t* block, uint64_t block_size) {
    std::lock_guard lock(mutex_);
    const auto found = std::prev(slabs_.upper_bound(block));
    auto& [memory, slab] = *found;
    std::set<uint8_t*>& with_room = with_room_[block_size];
    slab.freed.push_back((block - memory) / block_size);
    with_room.insert(memory);
    // The last slab with room stays, so that a loop of one allocation and one release makes no system call.
    if (--slab.in_use > 0 || with_room.size() == 1) return;
    with_room.erase(memory);
    Unpoison(memory, kSlabSize);
    UnmapBlock(memory, kSlabSize);
    slabs_.erase(found);
  }

 private:
  struct Slab {
    uint32_t in_use = 0;
    std::vector<uint16_t> freed;
  };
  static_assert(kSlabSize / kAlignment <= UINT16_MAX);

  std::mutex mutex_;
  std::map<uint8_t*, Slab> slabs_;
  std::map<uint64_t, std::set<uint8_t*>> with_room_;  // by block size
};

Slabs& TheSlabs() {
  static Slabs& slabs = *new Slabs;
  return slabs;
}

struct AllocatedBytes : rt_bytes {
  static constexpr uint32_t kKind = RT_KIND_BYTES;

  AllocatedBytes(void* memory, uint64_t byte_count) : rt_bytes{} {
    data = static_cast<uint8_t*>(memory);
    size = byte_count;
  }
  ~AllocatedBytes() { Deallocate(data, size); }
};

}  // namespace

rt_status* Allocate(uint64_t size, void** memory) {
  if (rt_status* refused = AdmitAllocation(size)) return refused;
  // The system may grant more than it has, and end the process when the pages are touched.
  if (size > (64 << 20) && size > MemoryLimit()) {
    return Fail(RT_RESOURCE_EXHAUSTED,
                "cannot allocate %" PRIu64 " bytes: this process may use %" PRIu64 " bytes of memory in all", size,
                MemoryLimit())
        .Leak();
  }
  uint8_t* block = IsSmall(size) ? TheSlabs().Take(SmallBlockSize(size)) : MapBlock(size);
  if (!block) {
    return Fail(RT_RESOURCE_EXHAUSTED, "out of memory for %" PRIu64 " bytes, with %" PRId64 " bytes in use", size,
                statistics.live_bytes.load())
        .Leak();
  }
  if (IsSmall(size)) Unpoison(block, size);
  CountAllocation(size);
  *memory = block;
  return nullptr;
}

void Deallocate(void* memory, uint64_t size) {
  auto* block = static_cast<uint8_t*>(memory);
  if (!block) return;
  if (IsSmall(size)) {
    Poison(block, SmallBlockSize(size));
    TheSlabs().Return(block, SmallBlockSize(size));
  } else {
    UnmapBlock(block, size);
  }
  CountDeallocation(size);
}

Status AllocateZeroedBytes(uint64_t size, Ref<rt_bytes>* bytes) {
  void* memory = nullptr;
  RT_TRY(Allocate(size, &memory));
  // Large blocks are fresh pages.
  if (IsSmall(size)) memset(memory, 0, size);
  *bytes = Ref<rt_bytes>::Adopt(Make<AllocatedBytes>(memory, size).Leak());
  return nullptr;
}

}  // namespace rt
