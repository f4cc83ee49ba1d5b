#pragma once

#include <xmmintrin.h>

#include <cstdint>

namespace rt::cpu {

inline constexpr uint16_t kElfMachine = 62;
inline constexpr char kArchitecture[] = "x86_64";

// MXCSR: round to nearest with all exceptions masked, and then with flush-to-zero and denormals-are-zero.
using FloatControl = uint32_t;
inline constexpr FloatControl kExactFloatControl = 0x1f80;
inline constexpr FloatControl kFlushingFloatControl = kExactFloatControl | 0x8040;
inline FloatControl ReadFloatControl() { return _mm_getcsr(); }
inline void WriteFloatControl(FloatControl control) { _mm_setcsr(control); }

inline void PauseInSpin() { _mm_pause(); }

}  // namespace rt::cpu
