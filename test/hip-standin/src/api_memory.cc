// Allocation, copies and fills.
#include "commands.h"
#include "device.h"
#include "memory.h"

namespace standin {
namespace {

hipError_t AllocateCall(const char* name, MemoryKind kind, void** result, size_t size) {
  return Call(name, [&] {
    void*& address = Required(result);
    address = Allocate(kind, size);
  });
}

hipError_t CopyCall(const char* name, void* target, const void* source, size_t length, hipMemcpyKind kind,
                    hipHandle stream, bool waits = false) {
  return Call(name, [&] {
    const Command copy = CopyCommand(target, source, length, kind);
    // As in HIP, a copy of pageable memory has ended when the call returns.
    const bool is_pageable = length > 0 && (!Resolve(target, length).allocation || !Resolve(source, length).allocation);
    const Mark end = Submit(stream, copy);
    if (waits || is_pageable) Synchronize(end);
  });
}

hipError_t FillCall(const char* name, void* target, uint32_t value, size_t width, size_t count, hipHandle stream) {
  return Call(name, [&] { Submit(stream, FillCommand(target, value, width, count)); });
}

}  // namespace

HIP_API hipError_t hipMalloc(void** result, size_t size) {
  return AllocateCall(__func__, MemoryKind::kDevice, result, size);
}

HIP_API hipError_t hipMallocManaged(void** result, size_t size, unsigned) {
  return AllocateCall(__func__, MemoryKind::kManaged, result, size);
}

HIP_API hipError_t hipHostMalloc(void** result, size_t size, unsigned) {
  return AllocateCall(__func__, MemoryKind::kPinned, result, size);
}

// It waits for nothing, since what HIP waits for here depends on its version.
HIP_API hipError_t hipFree(void* address) {
  return Call(__func__, [&] { Free(MemoryKind::kDevice, address); });
}

HIP_API hipError_t hipHostFree(void* address) {
  return Call(__func__, [&] { Free(MemoryKind::kPinned, address); });
}

HIP_API hipError_t hipHostRegister(void* address, size_t size, unsigned) {
  return Call(__func__, [&] { Register(address, size); });
}

HIP_API hipError_t hipHostUnregister(void* address) {
  return Call(__func__, [&] { Free(MemoryKind::kRegistered, address); });
}

HIP_API hipError_t hipHostGetDevicePointer(void** result, void* address, unsigned) {
  return Call(__func__, [&] {
    const Range range = Resolve(address, 0);
    if (!range.allocation || range.IsOn(MemoryKind::kDevice)) Misuse(hipErrorInvalidValue, "expected pinned memory");
    Required(result) = address;
  });
}

HIP_API hipError_t hipMemGetInfo(size_t* free_bytes, size_t* total_bytes) {
  return Call(__func__, [&] {
    Required(total_bytes) = GetSettings().memory_bytes;
    Required(free_bytes) = *total_bytes - GetDevice(current_device).used_bytes;
  });
}

HIP_API hipError_t hipMemPrefetchAsync(const void* address, size_t length, int, hipHandle stream) {
  return Call(__func__, [&] {
    FindStream(stream);
    if (!Resolve(address, length).IsOn(MemoryKind::kManaged)) Misuse(hipErrorInvalidValue, "expected managed memory");
  });
}

HIP_API hipError_t hipMemcpy(void* target, const void* source, size_t length, hipMemcpyKind kind) {
  return CopyCall(__func__, target, source, length, kind, nullptr, true);
}

HIP_API hipError_t hipMemcpyAsync(void* target, const void* source, size_t length, hipMemcpyKind kind,
                                  hipHandle stream) {
  return CopyCall(__func__, target, source, length, kind, stream);
}

HIP_API hipError_t hipMemcpyHtoDAsync(void* target, const void* source, size_t length, hipHandle stream) {
  return CopyCall(__func__, target, source, length, hipMemcpyHostToDevice, stream);
}

HIP_API hipError_t hipMemcpyDtoHAsync(void* target, const void* source, size_t length, hipHandle stream) {
  return CopyCall(__func__, target, source, length, hipMemcpyDeviceToHost, stream);
}

HIP_API hipError_t hipMemcpyDtoDAsync(void* target, const void* source, size_t length, hipHandle stream) {
  return CopyCall(__func__, target, source, length, hipMemcpyDeviceToDevice, stream);
}

HIP_API hipError_t hipMemcpyPeerAsync(void* target, int target_device, const void* source, int source_device,
                                      size_t length, hipHandle stream) {
  return Call(__func__, [&] {
    for (const auto& [address, device] :
         {std::pair<const void*, int>{target, target_device}, {source, source_device}}) {
      const Range range = Resolve(address, length);
      if (range.IsOn(MemoryKind::kDevice) && range.allocation->device == device) continue;
      Misuse(hipErrorInvalidDevice, Format("%p is not memory of device %d", address, device));
    }
    Submit(stream, CopyCommand(target, source, length, hipMemcpyDeviceToDevice));
  });
}

// As in HIP, this may return before device memory is filled.
HIP_API hipError_t hipMemset(void* target, int value, size_t length) {
  return FillCall(__func__, target, value, 1, length, nullptr);
}

HIP_API hipError_t hipMemsetAsync(void* target, int value, size_t length, hipHandle stream) {
  return FillCall(__func__, target, value, 1, length, stream);
}

HIP_API hipError_t hipMemsetD8Async(void* target, uint8_t value, size_t count, hipHandle stream) {
  return FillCall(__func__, target, value, 1, count, stream);
}

HIP_API hipError_t hipMemsetD16Async(void* target, uint16_t value, size_t count, hipHandle stream) {
  return FillCall(__func__, target, value, 2, count, stream);
}

HIP_API hipError_t hipMemsetD32Async(void* target, int value, size_t count, hipHandle stream) {
  return FillCall(__func__, target, value, 4, count, stream);
}

}  // namespace standin
