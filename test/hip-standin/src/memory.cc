#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "device.h"

namespace standin {
namespace {

constexpr uintptr_t kFirstDeviceAddress = uintptr_t{1} << 50;
constexpr size_t kGap = 4096;
// New memory holds this, so that nothing passes by finding zeros. Of a huge allocation only the start is filled.
constexpr int kUnwrittenByte = 0xa5;
constexpr size_t kMaxFilledBytes = 16 << 20;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

auto& allocations = *new std::map<uintptr_t, std::shared_ptr<Allocation>>;
auto& freed_sizes = *new std::map<uintptr_t, size_t>;

const char* NameOf(MemoryKind kind) {
  constexpr const char* kNames[] = {"device memory", "managed memory", "pinned memory", "registered memory"};
  return kNames[static_cast<int>(kind)];
}

bool UsesDeviceMemory(MemoryKind kind) { return kind == MemoryKind::kDevice || kind == MemoryKind::kManaged; }

void* Track(MemoryKind kind, uintptr_t address, size_t size, void* bytes) {
  auto allocation = std::make_shared<Allocation>();
  allocation->kind = kind;
  allocation->address = address;
  allocation->size = size;
  allocation->bytes = static_cast<uint8_t*>(bytes);
  allocations[address] = allocation;
  CountLive(NameOf(kind), 1);
  return reinterpret_cast<void*>(address);
}

// An empty range may lie at the very end of an allocation.
std::shared_ptr<Allocation> Containing(uintptr_t address, size_t length) {
  auto entry = allocations.upper_bound(address);
  if (entry == allocations.begin()) return nullptr;
  const std::shared_ptr<Allocation>& allocation = (--entry)->second;
  return address - allocation->address < allocation->size + (length == 0) ? allocation : nullptr;
}

bool WasFreed(uintptr_t address) {
  auto entry = freed_sizes.upper_bound(address);
  return entry != freed_sizes.begin() && (--entry, address - entry->first < entry->second);
}

}  // namespace

Allocation::~Allocation() {
  if (kind == MemoryKind::kDevice) {
    munmap(bytes, size + kGap);
  } else if (kind != MemoryKind::kRegistered) {
    mmap(bytes, size + kGap, PROT_NONE, kAnonymous | MAP_FIXED, -1, 0);
  }
}

void* Allocate(MemoryKind kind, size_t size) {
  if (size == 0) return nullptr;
  RequireHealthy(current_device);
  uint64_t& used = GetDevice(current_device).used_bytes;
  if (size > GetSettings().memory_bytes - (UsesDeviceMemory(kind) ? used : 0)) Refuse(hipErrorOutOfMemory);
  void* bytes = mmap(nullptr, size + kGap, PROT_READ | PROT_WRITE, kAnonymous, -1, 0);
  if (bytes == MAP_FAILED) Refuse(hipErrorOutOfMemory);
  memset(bytes, kUnwrittenByte, std::min(size, kMaxFilledBytes));
  if (UsesDeviceMemory(kind)) used += size;
  if (kind != MemoryKind::kDevice) return Track(kind, reinterpret_cast<uintptr_t>(bytes), size, bytes);

  static uintptr_t next = kFirstDeviceAddress;
  const uintptr_t address = next;
  next += (size / kGap + 2) * kGap;
  return Track(kind, address, size, bytes);
}

void Register(void* pointer, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (!pointer || size == 0 || address >= kFirstDeviceAddress) Misuse(hipErrorInvalidValue, "expected host memory");
  const auto following = allocations.lower_bound(address);
  if (Containing(address, size) || (following != allocations.end() && following->first - address < size)) {
    Refuse(hipErrorHostMemoryAlreadyRegistered);
  }
  Track(MemoryKind::kRegistered, address, size, pointer);
}

void Free(MemoryKind kind, void* pointer) {
  if (!pointer) return;
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto entry = allocations.find(address);
  if (entry == allocations.end()) {
    Misuse(hipErrorInvalidValue, Format("%p %s", pointer, WasFreed(address) ? "is freed twice" : "was not allocated"));
  }
  const Allocation& allocation = *entry->second;
  if (allocation.kind != kind && !(UsesDeviceMemory(allocation.kind) && UsesDeviceMemory(kind))) {
    Misuse(hipErrorInvalidValue, Format("%p is %s, not %s", pointer, NameOf(allocation.kind), NameOf(kind)));
  }
  allocation.RequireIdle(Format("%s of %zu bytes", NameOf(allocation.kind), allocation.size));
  if (UsesDeviceMemory(kind)) GetDevice(allocation.device).used_bytes -= allocation.size;
  if (kind != MemoryKind::kRegistered) freed_sizes[address] = allocation.size;
  CountLive(NameOf(allocation.kind), -1);
  allocations.erase(entry);
}

Range Resolve(const void* pointer, size_t length) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (std::shared_ptr<Allocation> allocation = Containing(address, length)) {
    const size_t offset = address - allocation->address;
    if (length > allocation->size - offset) {
      Misuse(hipErrorInvalidValue, Format("%zu bytes at offset %zu overrun %s of %zu bytes", length, offset,
                                          NameOf(allocation->kind), allocation->size));
    }
    return {allocation, allocation->bytes + offset};
  }
  if (WasFreed(address)) Misuse(hipErrorInvalidValue, Format("%p is used after it was freed", pointer));
  if (!pointer || address >= kFirstDeviceAddress)
    Misuse(hipErrorInvalidValue, Format("%p is in no allocation", pointer));
  return {nullptr, reinterpret_cast<uint8_t*>(address)};
}

Range ResolveOn(int device, const void* pointer, size_t length) {
  Range range = Resolve(pointer, length);
  if (!range.allocation)
    Misuse(hipErrorInvalidValue, Format("a device cannot reach the pageable memory at %p", pointer));
  const int owner = range.allocation->device;
  if (range.IsOn(MemoryKind::kDevice) && owner != device && !GetDevice(device).reaches[owner]) {
    Misuse(hipErrorPeerAccessNotEnabled, Format("device %d has no peer access to memory of device %d", device, owner));
  }
  return range;
}

}  // namespace standin
