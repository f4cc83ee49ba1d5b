// The registers of AMX, as rt's kernels set them up.
#pragma once

#include "rt/kernels.h"
#include "simd/vector.h"

namespace rt::kernels::avx512 {

// A register is this many rows of one cache line.
inline constexpr Index kHeight = 16;
inline constexpr Index kRowBytes = 64;

// The registers are there while this lives.
class TileRegisters {
 public:
  RT_INLINE TileRegisters() {
    static constexpr Configuration kConfiguration;
    _tile_loadconfig(&kConfiguration);
  }
  RT_INLINE ~TileRegisters() { _tile_release(); }

 private:
  struct alignas(64) Configuration {
    uint8_t palette = 1;
    uint8_t reserved[15] = {};
    uint16_t row_bytes[16] = {kRowBytes, kRowBytes, kRowBytes, kRowBytes, kRowBytes, kRowBytes, kRowBytes, kRowBytes};
    uint8_t rows[16] = {kHeight, kHeight, kHeight, kHeight, kHeight, kHeight, kHeight, kHeight};
  };
};

rt_kernel FindAmxProduct(const char* symbol);

}  // namespace rt::kernels::avx512
