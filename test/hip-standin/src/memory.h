// Device memory has addresses that no process can map, so the host faults where it touches one. No address is given out
// twice, so freed memory stays poisoned.
#pragma once

#include <memory>

#include "handles.h"

namespace standin {

enum class MemoryKind { kDevice, kManaged, kPinned, kRegistered };

struct Allocation : Usable {
  ~Allocation();

  MemoryKind kind;
  int device = current_device;
  uintptr_t address;
  size_t size;
  uint8_t* bytes;  // where the contents really are
};

struct Range {
  std::shared_ptr<Allocation> allocation;  // null for the host's pageable memory
  uint8_t* bytes;

  bool IsOn(MemoryKind kind) const { return allocation && allocation->kind == kind; }
  size_t Offset() const { return bytes - allocation->bytes; }
};

void* Allocate(MemoryKind kind, size_t size);
void Register(void* address, size_t size);
// `address` must be the start of a live allocation of this kind. Managed memory is freed as device memory is.
void Free(MemoryKind kind, void* address);

// Checks a range that a copy names.
Range Resolve(const void* address, size_t length);
// Checks a range that a kernel or a fill on `device` touches.
Range ResolveOn(int device, const void* address, size_t length);

}  // namespace standin
