#pragma once

#include <cstdint>
#include <string>

#include "loader/kernel_abi.h"
#include "rt/base.h"

namespace rt::cpu {

// What an imported function may learn of the kernel that calls it. It is set only for executables that have imports.
struct KernelCall {
  const abi::DispatchState* dispatch = nullptr;
  // The kernel's frames and its workgroup-local memory lie below this.
  const uint8_t* stack_end = nullptr;
  // Why the import failed, where it can say more than a number.
  std::string failure;
  // Where this is set, `failure` is the whole message.
  rt_code code = RT_OK;
};

inline thread_local KernelCall kernel_call;

}  // namespace rt::cpu
