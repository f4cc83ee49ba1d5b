#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "platform/address_space.h"
#include "sanitizers.h"

namespace rt {
namespace {

constexpr uint64_t kHugePageSize = 2 << 20;
// Sanitizers leave a program little address space.
constexpr uint64_t kLargestRegion = uint64_t{1} << (RT_ASAN || RT_TSAN ? 35 : 40);
constexpr uint64_t kSmallestRegion = uint64_t{1} << 32;
// Each of the two guards is this many times the region's size.
constexpr uint64_t kGuardFactor = RT_ASAN || RT_TSAN ? 1 : 4;
// Each gap between blocks costs a mapping. Past this many blocks, new ones touch, and the system merges them.
constexpr size_t kMostSeparateBlocks = 8192;
constexpr uint64_t kGapSize = 64 << 10;

uintptr_t MapInaccessible(uintptr_t fixed_address, uint64_t size) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (fixed_address ? MAP_FIXED : 0);
  void* start = mmap(reinterpret_cast<void*>(fixed_address), size, PROT_NONE, flags, -1, 0);
  return start == MAP_FAILED ? 0 : reinterpret_cast<uintptr_t>(start);
}

class AddressSpace {
 public:
  AddressSpace() {
    // Under `ulimit -v` a region would use up what Node needs, so each block is mapped on its own, between its gaps.
    rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;
    for (uint64_t size = kLargestRegion; size >= kSmallestRegion; size /= 4) {
      const uint64_t guard = kGuardFactor * size;
      if (const uintptr_t start = MapInaccessible(0, guard + size + guard)) {
        AddFree(start + guard, size);
        return;
      }
    }
  }

  uintptr_t Reserve(uint64_t size) {
    std::lock_guard lock(mutex_);
    const uint64_t alignment = size >= kHugePageSize ? kHugePageSize : PageSize();
    const uint64_t gap = reserved_.size() < kMostSeparateBlocks ? kGapSize : 0;
    Range range = {0, gap + (alignment - PageSize()) + size + gap, true};
    range.start = TakeFree(range.size);
    if (!range.start) range = {MapInaccessible(0, range.size), range.size, false};
    if (!range.start) return 0;
    const uintptr_t block = RoundUp(range.start + gap + PageSize(), alignment) - PageSize();
    reserved_[block] = range;
    return block;
  }

  void Release(uintptr_t block, uint64_t size) {
    // Freeing pages is slow, so it happens before the lock. Addresses that stay mapped are never used again.
    const bool is_clear = MapInaccessible(block, size) != 0;
    if (!is_clear) madvise(reinterpret_cast<void*>(block), size, MADV_DONTNEED);
    std::lock_guard lock(mutex_);
    const Range range = reserved_.extract(block).mapped();
    if (!range.is_in_region) {
      munmap(reinterpret_cast<void*>(range.start), range.size);
    } else if (is_clear) {
      MergeFree(range.start, range.size);
    }
  }

 private:
  struct Range {
    uintptr_t start;
    uint64_t size;
    bool is_in_region;
  };
  using FreeRanges = std::map<uintptr_t, uint64_t>;

  void AddFree(uintptr_t start, uint64_t size) {
    free_by_start_[start] = size;
    free_by_size_.insert({size, start});
  }

  void RemoveFree(FreeRanges::iterator range) {
    free_by_size_.erase({range->second, range->first});
    free_by_start_.erase(range);
  }

  uintptr_t TakeFree(uint64_t size) {
    const auto best = free_by_size_.lower_bound({size, 0});
    if (best == free_by_size_.end()) return 0;
    const auto [found_size, start] = *best;
    RemoveFree(free_by_start_.find(start));
    if (found_size > size) AddFree(start + size, found_size - size);
    return start;
  }

  void MergeFree(uintptr_t start, uint64_t size) {
    if (const auto after = free_by_start_.find(start + size); after != free_by_start_.end()) {
      size += after->second;
      RemoveFree(after);
    }
    auto before = free_by_start_.lower_bound(start);
    if (before != free_by_start_.begin() && (--before, before->first + before->second == start)) {
      start = before->first;
      size += before->second;
      RemoveFree(before);
    }
    AddFree(start, size);
  }

  std::mutex mutex_;
  FreeRanges free_by_start_;
  std::set<std::pair<uint64_t, uintptr_t>> free_by_size_;
  std::unordered_map<uintptr_t, Range> reserved_;
};

AddressSpace& TheAddressSpace() {
  static AddressSpace& space = *new AddressSpace;
  return space;
}

uint64_t ReadMemoryLimit() {
  struct sysinfo machine;
  if (sysinfo(&machine) != 0) return kLargestRegion;
  uint64_t memory = uint64_t{machine.totalram} * machine.mem_unit;
  // Node's libuv knows both versions of cgroups.
  const auto container_limit = reinterpret_cast<uint64_t (*)()>(dlsym(RTLD_DEFAULT, "uv_get_constrained_memory"));
  if (const uint64_t limit = container_limit ? container_limit() : 0) memory = std::min(memory, limit);
  return memory + uint64_t{machine.totalswap} * machine.mem_unit;
}

}  // namespace

uint64_t PageSize() {
  static const uint64_t size = sysconf(_SC_PAGESIZE);
  return size;
}

uint64_t MemoryLimit() {
  static const uint64_t limit = ReadMemoryLimit();
  return limit;
}

uint8_t* ReserveAddresses(uint64_t size) { return reinterpret_cast<uint8_t*>(TheAddressSpace().Reserve(size)); }

bool CommitMemory(uint8_t* start, uint64_t size) {
  if (mprotect(start, size, PROT_READ | PROT_WRITE) != 0) return false;
  if (size >= kHugePageSize) madvise(start, size, MADV_HUGEPAGE);
  return true;
}

void ReleaseAddresses(uint8_t* start, uint64_t size) {
  TheAddressSpace().Release(reinterpret_cast<uintptr_t>(start), size);
}

}  // namespace rt
