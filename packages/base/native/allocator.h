// Memory that kernels touch. The bookkeeping lies elsewhere, so a kernel's stray write cannot damage it.
#pragma once

#include "rt/object.h"

namespace rt {

// Refuses a request that a test wants to fail, or that is larger than all the memory there is.
Status AdmitSize(uint64_t size);

rt_status* Allocate(uint64_t size, void** memory);
void Deallocate(void* memory, uint64_t size);

Status AllocateZeroedBytes(uint64_t size, Ref<rt_bytes>* bytes);

}  // namespace rt
