#include "instruction_sets.h"

#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#define RT_INSTRUCTION_SET(constant, name, is_present, base) \
  namespace name {                                           \
  rt_kernel FindKernel(const char* symbol);                  \
  }                                                          \
  constexpr InstructionSet constant = {{RT_KERNELS_ABI, Find}, #name, is_present, name::FindKernel, base}

namespace rt::kernels {
namespace {

rt_kernel Find(const rt_kernels* self, const char* symbol) {
  for (auto* set = static_cast<const InstructionSet*>(self); set; set = set->base) {
    if (const rt_kernel kernel = set->find_own(symbol)) return kernel;
  }
  return nullptr;
}

bool Always() { return true; }

#if defined(__x86_64__)

struct Cpuid {
  explicit Cpuid(unsigned leaf, unsigned subleaf = 0) { __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d); }
  unsigned a = 0, b = 0, c = 0, d = 0;
};

// The builtin also asks whether the system saves the registers.
bool HasAvx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && Cpuid(1).c & bit_F16C; }

bool HasAvxVnni() { return HasAvx2() && Cpuid(7, 1).a & bit_AVXVNNI; }

bool HasAvx512() {
  return HasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
}

bool HasAvx512Vnni() { return HasAvx512() && __builtin_cpu_supports("avx512vnni"); }
bool HasAvx512Bf16() { return HasAvx512Vnni() && __builtin_cpu_supports("avx512bf16"); }

// Linux lets a process use the tiles only once it has asked.
bool HasAmx() {
  constexpr unsigned kTilesBf16AndInt8 = 1 << 22 | 1 << 24 | 1 << 25;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  return HasAvx512Bf16() && (Cpuid(7).d & kTilesBf16AndInt8) == kTilesBf16AndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

#elif defined(__aarch64__)

bool HasNeonDot() { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }

#endif

}  // namespace

RT_INSTRUCTION_SET(kPortable, portable, Always, nullptr);
#if defined(__x86_64__)
RT_INSTRUCTION_SET(kAvx2, avx2, HasAvx2, nullptr);
RT_INSTRUCTION_SET(kAvxVnni, avxvnni, HasAvxVnni, &kAvx2);
RT_INSTRUCTION_SET(kAvx512, avx512, HasAvx512, nullptr);
RT_INSTRUCTION_SET(kAvx512Vnni, avx512vnni, HasAvx512Vnni, &kAvx512);
RT_INSTRUCTION_SET(kAvx512Bf16, avx512bf16, HasAvx512Bf16, &kAvx512Vnni);
RT_INSTRUCTION_SET(kAmx, amx, HasAmx, &kAvx512Vnni);
constexpr const InstructionSet* kSets[] = {&kPortable, &kAvx2, &kAvxVnni, &kAvx512, &kAvx512Vnni, &kAvx512Bf16, &kAmx};
#elif defined(__aarch64__)
RT_INSTRUCTION_SET(kNeon, neon, Always, nullptr);
RT_INSTRUCTION_SET(kNeonDot, neondot, HasNeonDot, &kNeon);
constexpr const InstructionSet* kSets[] = {&kPortable, &kNeon, &kNeonDot};
#else
constexpr const InstructionSet* kSets[] = {&kPortable};
#endif

std::span<const InstructionSet* const> InstructionSets() { return kSets; }

const InstructionSet* FindInstructionSet(const char* name) {
  for (const InstructionSet* set : kSets) {
    if (strcmp(set->name, name) == 0 && set->is_present()) return set;
  }
  return nullptr;
}

}  // namespace rt::kernels
