// The kernels of each instruction set, and which of them this processor runs.
#pragma once

#include <span>

#include "rt/kernels.h"

namespace rt::kernels {

struct InstructionSet : rt_kernels {
  const char* name;
  bool (*is_present)();
  // Null for a kernel that `base` serves.
  rt_kernel (*find_own)(const char* symbol);
  const InstructionSet* base;
};

// Those of this architecture, from the slowest to the fastest. The first is always present.
std::span<const InstructionSet* const> InstructionSets();

// Null where the name is unknown, or the processor lacks the set.
const InstructionSet* FindInstructionSet(const char* name);

}  // namespace rt::kernels
