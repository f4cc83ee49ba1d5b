#if defined(__x86_64__)

#include <cpuid.h>
#include <elf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "platform/processor.h"

namespace rt::cpu {
namespace {

struct Leaf {
  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
};

Leaf ReadLeaf(uint32_t number, uint32_t part = 0) {
  Leaf leaf;
  __get_cpuid_count(number, part, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

bool Bit(uint32_t word, int bit) { return (word >> bit) & 1; }

// The registers that the system saves for a thread. Without them, a feature of the processor is of no use.
uint32_t SavedRegisterSets(const Leaf& basic) {
  if (!Bit(basic.ecx, 27)) return 0;
  uint32_t low, high;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

auto DetectFeatures() {
  const Leaf basic = ReadLeaf(1);
  const Leaf extended = ReadLeaf(7);
  const Leaf further = extended.eax >= 1 ? ReadLeaf(7, 1) : Leaf();
  const Leaf amd = ReadLeaf(0x80000001);
  const uint32_t saved = SavedRegisterSets(basic);
  const bool ymm = (saved & 0x6) == 0x6;
  const bool zmm = (saved & 0xe6) == 0xe6;
  const bool tiles = (saved & 0x60000) == 0x60000;
  return std::to_array<Feature>({
      {"sse3", 0, Bit(basic.ecx, 0)},
      {"ssse3", 1, Bit(basic.ecx, 9)},
      {"sse4.1", 2, Bit(basic.ecx, 19)},
      {"sse4.2", 3, Bit(basic.ecx, 20)},
      {"sse4a", 4, Bit(amd.ecx, 6)},
      {"avx", 10, ymm && Bit(basic.ecx, 28)},
      {"fma", 11, ymm && Bit(basic.ecx, 12)},
      {"fma4", 12, ymm && Bit(amd.ecx, 16)},
      {"xop", 13, ymm && Bit(amd.ecx, 11)},
      {"f16c", 14, ymm && Bit(basic.ecx, 29)},
      {"avx2", 15, ymm && Bit(extended.ebx, 5)},
      {"avx512f", 20, zmm && Bit(extended.ebx, 16)},
      {"avx512cd", 21, zmm && Bit(extended.ebx, 28)},
      {"avx512vl", 22, zmm && Bit(extended.ebx, 31)},
      {"avx512dq", 23, zmm && Bit(extended.ebx, 17)},
      {"avx512bw", 24, zmm && Bit(extended.ebx, 30)},
      {"avx512ifma", 25, zmm && Bit(extended.ebx, 21)},
      {"avx512vbmi", 26, zmm && Bit(extended.ecx, 1)},
      {"avx512vpopcntdq", 27, zmm && Bit(extended.ecx, 14)},
      {"avx512vnni", 28, zmm && Bit(extended.ecx, 11)},
      {"avx512vbmi2", 29, zmm && Bit(extended.ecx, 6)},
      {"avx512bitalg", 30, zmm && Bit(extended.ecx, 12)},
      {"avx512bf16", 31, zmm && Bit(further.eax, 5)},
      {"avx512fp16", 32, zmm && Bit(extended.edx, 23)},
      {"amx-tile", 50, tiles && Bit(extended.edx, 24)},
      {"amx-int8", 51, tiles && Bit(extended.edx, 25)},
      {"amx-bf16", 52, tiles && Bit(extended.edx, 22)},
  });
}

}  // namespace

std::span<const Feature> ProcessorFeatures() {
  static const auto features = DetectFeatures();
  return features;
}

void EnableKernelFeatures() {
  constexpr int kAmxTileBit = 50, kRequestPermission = 0x1023, kTileData = 18;
  for (const Feature& feature : ProcessorFeatures()) {
    if (feature.bit == kAmxTileBit && feature.is_present) syscall(SYS_arch_prctl, kRequestPermission, kTileData);
  }
}

[[gnu::naked, gnu::no_sanitize("address", "thread", "undefined")]] void* CallIsolated(const void*, uintptr_t,
                                                                                      const void*) {
  asm(R"(
    .irp kept, rbp, rbx, r12, r13, r14, r15
      push %\kept
    .endr
    mov %rdi, %r11
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov $129, %ecx
  1:
    push $0
    loop 1b
    .irp cleared, eax, ebx, edx, ebp, r8d, r9d, r10d, r12d, r13d, r14d, r15d
      xor %\cleared, %\cleared
    .endr
    call *%r11
    cld
    add $129 * 8, %rsp
    .irp kept, r15, r14, r13, r12, rbx, rbp
      pop %\kept
    .endr
    ret
  )");
}

Relocation RelocationOf(uint32_t type) {
  switch (type) {
    case R_X86_64_NONE:
      return Relocation::kNone;
    case R_X86_64_RELATIVE:
      return Relocation::kBasePlusAddend;
    case R_X86_64_64:
    case R_X86_64_GLOB_DAT:
    case R_X86_64_JUMP_SLOT:
      return Relocation::kSymbolPlusAddend;
    default:
      return Relocation::kUnknown;
  }
}

// ud2 and ud1.
bool IsTrapInstruction(const uint8_t* instruction) {
  return instruction[0] == 0x0f && (instruction[1] == 0x0b || instruction[1] == 0xb9);
}

const char* FeatureFamilyOf(const uint8_t* instruction) {
  if (instruction[0] == 0x62) return "AVX-512";
  if (instruction[0] == 0xc4 || instruction[0] == 0xc5) return "AVX, AVX2, FMA or AMX";
  return nullptr;
}

}  // namespace rt::cpu

#endif
