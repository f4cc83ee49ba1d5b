// Memory for constants: pages of its own, which are filled once and then made read-only.
#pragma once

#include "rt/object.h"

namespace rt {

// Zeroed, and writable until `SealPages`.
Status AllocatePages(uint64_t size, Ref<rt_bytes>* bytes);
Status SealPages(rt_bytes* bytes);

// What `check` reports of read-only memory that something other than a kernel wrote to.
Status WrittenConstant();

}  // namespace rt
