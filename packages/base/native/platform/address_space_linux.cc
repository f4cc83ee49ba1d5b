#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <atomic>
#include <cinttypes>
#include <mutex>
#include <unordered_map>

#include "free_ranges.h"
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
constexpr uint64_t kGapSize = 64 << 10;

constinit std::atomic<int64_t> mapping_count = 0;

int64_t ReadMaxMappings() {
  int64_t limit = 65530;
  if (FILE* file = fopen("/proc/sys/vm/max_map_count", "re")) {
    if (fscanf(file, "%" SCNd64, &limit) != 1) limit = 65530;
    fclose(file);
  }
  return limit;
}

// Half of the system's limit. The rest is for Node, and for other libraries.
int64_t MappingBudget() {
  static const int64_t budget = ReadMaxMappings() / 2;
  return budget;
}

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
        free_.Add(start + guard, size);
        return;
      }
    }
  }

  uintptr_t Reserve(uint64_t size, int mappings) {
    std::lock_guard lock(mutex_);
    const uint64_t alignment = size >= kHugePageSize ? kHugePageSize : PageSize();
    Range range = {0, kGapSize + (alignment - PageSize()) + size + kGapSize, mappings, true};
    range.start = free_.Take(range.size);
    if (!range.start) range = {MapInaccessible(0, range.size), range.size, mappings, false};
    if (!range.start) return 0;
    const uintptr_t block = RoundUp(range.start + kGapSize + PageSize(), alignment) - PageSize();
    reserved_[block] = range;
    return block;
  }

  void Release(uintptr_t block, uint64_t size) {
    // Freeing pages is slow, so it happens before the lock. Addresses that stay mapped are never used again.
    const bool is_clear = MapInaccessible(block, size) != 0;
    if (!is_clear) DiscardMemory(reinterpret_cast<uint8_t*>(block), size);
    std::lock_guard lock(mutex_);
    const Range range = reserved_.extract(block).mapped();
    AdmitMappings(-range.mappings);
    if (!range.is_in_region) {
      munmap(reinterpret_cast<void*>(range.start), range.size);
    } else if (is_clear) {
      free_.Add(range.start, range.size);
    }
  }

 private:
  struct Range {
    uintptr_t start;
    uint64_t size;
    int mappings;
    bool is_in_region;
  };

  std::mutex mutex_;
  FreeRanges free_;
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

// glibc reserves 64 MiB of addresses for each thread's first malloc. It heeds this only until a tenth thread has asked.
[[gnu::constructor]] void ShareMallocArenas() {
  rlimit limit;
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) mallopt(M_ARENA_MAX, 2);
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

rt_status* AdmitMappings(int count) {
  if ((mapping_count += count) <= MappingBudget() || count <= 0) return nullptr;
  mapping_count -= count;
  return Fail(RT_RESOURCE_EXHAUSTED,
              "rt's buffers, files and executables have used up its %" PRId64
              " memory mappings, which are half of vm.max_map_count; dispose of some, or raise that setting",
              MappingBudget())
      .Leak();
}

bool AreMappingsScarce() { return mapping_count > MappingBudget() / 2; }

Status ReserveAddresses(uint64_t size, int parts, uint8_t** start) {
  // The gap after it is a mapping too.
  RT_TRY(AdmitMappings(parts + 1));
  *start = reinterpret_cast<uint8_t*>(TheAddressSpace().Reserve(size, parts + 1));
  if (*start) return nullptr;
  AdmitMappings(-parts - 1);
  return Fail(RT_RESOURCE_EXHAUSTED, "out of memory: no addresses are left for %" PRIu64 " bytes", size);
}

bool CommitMemory(uint8_t* start, uint64_t size) { return mprotect(start, size, PROT_READ | PROT_WRITE) == 0; }

void PreferHugePages(uint8_t* start, uint64_t size) {
  if (size >= kHugePageSize) madvise(start, size, MADV_HUGEPAGE);
}

void DiscardMemory(uint8_t* start, uint64_t size) { madvise(start, size, MADV_DONTNEED); }

void ReleaseAddresses(uint8_t* start, uint64_t size) {
  TheAddressSpace().Release(reinterpret_cast<uintptr_t>(start), size);
}

}  // namespace rt
