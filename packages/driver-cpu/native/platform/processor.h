// What differs between processor architectures.
#pragma once

#include <cstdint>
#include <span>

#if defined(__x86_64__)
#include "platform/processor_x86_64.h"
#elif defined(__aarch64__)
#include "platform/processor_arm64.h"
#else
#error "rt has no CPU driver for this architecture"
#endif

namespace rt::cpu {

struct Feature {
  const char* name;  // as LLVM spells it
  int bit;           // in the first word of the processor data that kernels read
  bool is_present;
};

std::span<const Feature> ProcessorFeatures();

// Asks the system for what kernels may need and a process does not have at first.
void EnableKernelFeatures();

// Calls code that may be damaged. It finds no pointer of ours in a register or near the top of the stack, so its stray
// writes fault, and it need not keep any register.
void* CallIsolated(const void* function, uintptr_t first, const void* second);

enum class Relocation { kNone, kBasePlusAddend, kSymbolPlusAddend, kUnknown };
Relocation RelocationOf(uint32_t type);

// Whether this is what compilers emit to stop a program, rather than an instruction of some other processor.
bool IsTrapInstruction(const uint8_t* instruction);
// The family of features that an instruction belongs to, or null where that is not plain to see.
const char* FeatureFamilyOf(const uint8_t* instruction);

// Sets the floating-point mode that kernels expect, until the end of the scope.
class KernelFloatMode {
 public:
  explicit KernelFloatMode(bool keeps_denormals) : saved_(ReadFloatControl()) {
    WriteFloatControl(keeps_denormals ? kExactFloatControl : kFlushingFloatControl);
  }
  KernelFloatMode(const KernelFloatMode&) = delete;
  ~KernelFloatMode() { WriteFloatControl(saved_); }

 private:
  const FloatControl saved_;
};

}  // namespace rt::cpu
