// The import with which a module's own checks, such as of indices, fail a call. It spares the host a wait for the
// device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "imports/kernel_call.h"

namespace rt::cpu {

inline constexpr std::string_view kDataCheckSymbol = "rt_data_check_v1";

// `failed` holds the number of the first check that failed, or -1. For each check, `failures` has a byte with a status
// code, a message and a NUL.
inline int DataCheck(void* parameters, void*, void*) {
  struct Operands {
    const int32_t* failed;
    size_t failed_offset;
    const char* failures;
    size_t failures_offset;
  };
  const auto& operands = *static_cast<const Operands*>(parameters);
  int32_t index = operands.failed[operands.failed_offset];
  if (index < 0) return 0;
  const char* failure = operands.failures + operands.failures_offset;
  for (; index > 0; index--) failure += strlen(failure) + 1;
  kernel_call.code = static_cast<rt_code>(failure[0]);
  kernel_call.failure = failure + 1;
  return 1;
}

}  // namespace rt::cpu
