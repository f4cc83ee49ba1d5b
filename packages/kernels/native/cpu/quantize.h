// How the bytes of a quantized tensor stand for numbers: each is `(byte - zero) * scale`.
#pragma once

#include "simd/bytes.h"

namespace rt::kernels::RT_SET {

struct Quantization {
  float scale;
  int32_t zero;
};

// `from` holds a scale and a zero point, or else what the kernel `range` gives.
Quantization ReadQuantization(const float* from, bool is_range);

}  // namespace rt::kernels::RT_SET
