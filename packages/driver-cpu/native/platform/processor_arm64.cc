#if defined(__aarch64__)

#include <elf.h>
#include <sys/auxv.h>

#include <array>

#include "platform/processor.h"

namespace rt::cpu {
namespace {

// The bits are those of Linux's asm/hwcap.h, which older headers lack.
auto DetectFeatures() {
  const auto first = [word = getauxval(AT_HWCAP)](int bit) -> bool { return (word >> bit) & 1; };
  const auto second = [word = getauxval(AT_HWCAP2)](int bit) -> bool { return (word >> bit) & 1; };
  return std::to_array<Feature>({
      {"fp-armv8", 0, first(0)},      {"lse", 1, first(8)},           {"lse128", 2, second(47)},
      {"fullfp16", 10, first(10)},    {"fp16fml", 11, first(23)},     {"dotprod", 12, first(20)},
      {"i8mm", 13, second(13)},       {"bf16", 14, second(14)},       {"sve", 20, first(22)},
      {"sve2", 21, second(1)},        {"sve2p1", 22, second(36)},     {"sve2-bitperm", 23, second(4)},
      {"f32mm", 24, second(10)},      {"f64mm", 25, second(11)},      {"sme", 30, second(23)},
      {"sme2", 31, second(37)},       {"sme2p1", 32, second(38)},     {"sme-f16f16", 33, second(42)},
      {"sme-f64f64", 34, second(25)}, {"sme-i16i64", 35, second(24)},
  });
}

}  // namespace

std::span<const Feature> ProcessorFeatures() {
  static const auto features = DetectFeatures();
  return features;
}

void EnableKernelFeatures() {}

// Here it is only a call.
void* CallIsolated(const void* function, uintptr_t first, const void* second) {
  return reinterpret_cast<void* (*)(uintptr_t, const void*)>(const_cast<void*>(function))(first, second);
}

Relocation RelocationOf(uint32_t type) {
  switch (type) {
    case R_AARCH64_NONE:
      return Relocation::kNone;
    case R_AARCH64_RELATIVE:
      return Relocation::kBasePlusAddend;
    case R_AARCH64_ABS64:
    case R_AARCH64_GLOB_DAT:
    case R_AARCH64_JUMP_SLOT:
      return Relocation::kSymbolPlusAddend;
    default:
      return Relocation::kUnknown;
  }
}

// udf. The usual trap, brk, raises a signal of its own.
bool IsTrapInstruction(const uint8_t* instruction) { return instruction[2] == 0 && instruction[3] == 0; }

const char* FeatureFamilyOf(const uint8_t* instruction) { return (instruction[3] & 0x1e) == 0x04 ? "SVE" : nullptr; }

}  // namespace rt::cpu

#endif
