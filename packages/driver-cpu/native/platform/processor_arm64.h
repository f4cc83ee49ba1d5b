#pragma once

#include <cstdint>

namespace rt::cpu {

inline constexpr uint16_t kElfMachine = 183;
inline constexpr char kArchitecture[] = "arm_64";

// FPCR: round to nearest with no traps, and then with flush-to-zero.
using FloatControl = uint64_t;
inline constexpr FloatControl kExactFloatControl = 0;
inline constexpr FloatControl kFlushingFloatControl = 1 << 24;

inline FloatControl ReadFloatControl() {
  FloatControl control;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return control;
}
inline void WriteFloatControl(FloatControl control) { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }

inline void PauseInSpin() { asm volatile("isb" : : : "memory"); }

}  // namespace rt::cpu
