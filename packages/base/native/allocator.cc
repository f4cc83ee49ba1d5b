#include "allocator.h"

#include <bit>
#include <cinttypes>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "free_ranges.h"
#include "platform/address_space.h"
#include "sanitizers.h"
#include "statistics.h"

namespace rt {
namespace {

constexpr uint64_t kAlignment = 64;
// Blocks up to this size share slabs, as a process may only have some 65,000 mappings.
constexpr uint64_t kLargestSmallBlock = 256 << 10;
constexpr uint64_t kSlabSize = 1 << 20;
constexpr uint64_t kArenaSize = 256 << 20;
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

Status MapMemory(uint64_t size, uint8_t** start) {
  RT_TRY(ReserveAddresses(size, 1, start));
  if (CommitMemory(*start, size)) return nullptr;
  ReleaseAddresses(*start, size);
  return Fail(RT_RESOURCE_EXHAUSTED, "out of memory for %" PRIu64 " bytes, with %" PRId64 " bytes in use",
              size - 2 * PageSize(), statistics.live_bytes.load());
}

// Where mappings are scarce, large blocks share them too. A freed block keeps its protection, as a change would split
// the mapping.
class Arenas {
 public:
  Status Take(uint64_t size, uint8_t** start) {
    std::lock_guard lock(mutex_);
    *start = reinterpret_cast<uint8_t*>(free_.Take(size));
    if (*start) return nullptr;
    RT_TRY(MapMemory(kArenaSize, start));
    arenas_.insert(*start);
    free_.Add(reinterpret_cast<uintptr_t>(*start) + size, kArenaSize - size);
    return nullptr;
  }

  // Returns false for memory that lies in no arena.
  bool Return(uint8_t* start, uint64_t size) {
    std::lock_guard lock(mutex_);
    auto arena = arenas_.upper_bound(start);
    if (arena == arenas_.begin() || start >= *--arena + kArenaSize) return false;
    DiscardMemory(start, size);
    if (free_.Add(reinterpret_cast<uintptr_t>(start), size) < kArenaSize) return true;
    free_.Remove(reinterpret_cast<uintptr_t>(*arena));
    ReleaseAddresses(*arena, kArenaSize);
    arenas_.erase(arena);
    return true;
  }

 private:
  std::mutex mutex_;
  std::set<uint8_t*> arenas_;
  FreeRanges free_;
};

Arenas& TheArenas() {
  static Arenas& arenas = *new Arenas;
  return arenas;
}

Status MapBlock(uint64_t size, uint8_t** block) {
  const uint64_t mapped_size = WithSlack(size);
  uint8_t* start = nullptr;
  if (mapped_size <= kArenaSize / 4 && AreMappingsScarce()) {
    RT_TRY(TheArenas().Take(mapped_size, &start));
  } else {
    RT_TRY(MapMemory(mapped_size, &start));
    PreferHugePages(start, mapped_size);
  }
  *block = start + PageSize();
  Poison(*block + size, mapped_size - PageSize() - size);
  return nullptr;
}

void UnmapBlock(uint8_t* block, uint64_t size) {
  Unpoison(block + size, WithSlack(size) - PageSize() - size);
  if (!TheArenas().Return(block - PageSize(), WithSlack(size))) ReleaseAddresses(block - PageSize(), WithSlack(size));
}

class Slabs {
 public:
  Status Take(uint64_t block_size, uint8_t** block) {
    std::lock_guard lock(mutex_);
    std::set<uint8_t*>& with_room = with_room_[block_size];
    if (with_room.empty()) {
      uint8_t* memory = nullptr;
      RT_TRY(MapBlock(kSlabSize, &memory));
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
    *block = memory + index * block_size;
    return nullptr;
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

Status AdmitSize(uint64_t size) {
  RT_TRY(AdmitAllocation(size));
  // The system may grant more than it has, and end the process when the pages are touched.
  if (size <= (64 << 20) || size <= MemoryLimit()) return nullptr;
  return Fail(RT_RESOURCE_EXHAUSTED,
              "cannot allocate %" PRIu64 " bytes: this process may use %" PRIu64 " bytes of memory in all", size,
              MemoryLimit());
}

rt_status* Allocate(uint64_t size, void** memory) {
  uint8_t* block = nullptr;
  Status failure = AdmitSize(size);
  if (!failure) failure = IsSmall(size) ? TheSlabs().Take(SmallBlockSize(size), &block) : MapBlock(size, &block);
  if (failure) return failure.Leak();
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
