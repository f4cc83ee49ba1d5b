// Stream-ordered allocation. A pool keeps nothing, so that each freed address stays poisoned.
#include "memory.h"
#include "stream.h"

namespace standin {
namespace {

struct Pool : Object {
  static constexpr const char* kKind = "pool";
};

void AllocateOn(hipHandle stream, void** result, size_t size) {
  RequireDevice(*FindStream(stream), current_device);
  void*& address = Required(result);
  address = Allocate(MemoryKind::kDevice, size);
}

}  // namespace

HIP_API hipError_t hipMemPoolCreate(hipHandle* pool, const char* properties) {
  return Call(__func__, [&] {
    Required(properties);
    Publish(std::make_shared<Pool>(), pool);
  });
}

HIP_API hipError_t hipMemPoolDestroy(hipHandle pool) {
  return Call(__func__, [&] { Withdraw<Pool>(pool); });
}

HIP_API hipError_t hipMemPoolSetAttribute(hipHandle pool, int, void*) {
  return Call(__func__, [&] { Find<Pool>(pool); });
}

HIP_API hipError_t hipMemPoolGetAttribute(hipHandle pool, int, void*) {
  return Call(__func__, [&] {
    Find<Pool>(pool);
    Refuse(hipErrorNotSupported);
  });
}

HIP_API hipError_t hipMemPoolTrimTo(hipHandle pool, size_t) {
  return Call(__func__, [&] { Find<Pool>(pool); });
}

HIP_API hipError_t hipMallocAsync(void** result, size_t size, hipHandle stream) {
  return Call(__func__, [&] { AllocateOn(stream, result, size); });
}

HIP_API hipError_t hipMallocFromPoolAsync(void** result, size_t size, hipHandle pool, hipHandle stream) {
  return Call(__func__, [&] {
    Find<Pool>(pool);
    AllocateOn(stream, result, size);
  });
}

HIP_API hipError_t hipFreeAsync(void* address, hipHandle stream) {
  return Call(__func__, [&] {
    const auto free_in_turn = [address] {
      try {
        Free(MemoryKind::kDevice, address);
      } catch (const Refusal& refusal) {
        LogViolation("hipFreeAsync: " + refusal.violation);
      }
    };
    FindStream(stream)->Enqueue({.run = free_in_turn});
  });
}

}  // namespace standin
