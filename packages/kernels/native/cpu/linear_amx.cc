// `linear` in bf16 precision, on AMX. Of its eight registers, 0 to 3 hold sums, 4 and 5 rows of x, and 6 and 7 panels.
#include "cpu/amx.h"
#include "cpu/linear_bf16.h"

namespace rt::kernels::avx512 {
namespace {

// Rows past the tile's last are multiplied too, and dropped.
template <bool kIsTall, bool kIsWide>
void MultiplyInRegisters(const Tile& tile, const float* a, Index index, float (&sums)[2 * kHeight][2 * kPanel]) {
  const Index a_bytes = tile.a_row_stride * sizeof(float);
  // GCC's tile loads and stores do not tell the optimizer which memory they touch.
  asm volatile("" ::: "memory");
  _tile_zero(0);
  if (kIsWide) _tile_zero(1);
  if (kIsTall) _tile_zero(2);
  if (kIsTall && kIsWide) _tile_zero(3);
  for (Index k = 0; k < tile.depth; k += kHeight) {
    const char* b = static_cast<const char*>(tile.b) + k * kRowBytes;
    _tile_loadd(4, a + k, a_bytes);
    _tile_loadd(6, b, kRowBytes);
    _tile_dpbf16ps(0, 4, 6);
    if (kIsWide) {
      _tile_loadd(7, b + tile.b_panel_bytes, kRowBytes);
      _tile_dpbf16ps(1, 4, 7);
    }
    if (kIsTall) {
      _tile_loadd(5, a + kHeight * tile.a_row_stride + k, a_bytes);
      _tile_dpbf16ps(2, 5, 6);
      if (kIsWide) _tile_dpbf16ps(3, 5, 7);
    }
    const Index step = tile.upcoming_step, first = (index * tile.depth + k) * step;
    for (Index at = first; at < first + kHeight * step; at += kRowBytes) PrefetchToL2(tile.upcoming, at);
  }
  _tile_stored(0, &sums[0][0], sizeof sums[0]);
  if (kIsWide) _tile_stored(1, &sums[0][kPanel], sizeof sums[0]);
  if (kIsTall) _tile_stored(2, &sums[kHeight][0], sizeof sums[0]);
  if (kIsTall && kIsWide) _tile_stored(3, &sums[kHeight][kPanel], sizeof sums[0]);
  asm volatile("" ::: "memory");
}

void Multiply(const Tile& tile, Index rows, Index count) {
  const bool is_wide = tile.columns > kPanel;
  const auto multiply = rows > kHeight
                            ? (is_wide ? MultiplyInRegisters<true, true> : MultiplyInRegisters<true, false>)
                            : (is_wide ? MultiplyInRegisters<false, true> : MultiplyInRegisters<false, false>);
  for (Index index = 0; index < count; index++) {
    alignas(64) float sums[2 * kHeight][2 * kPanel];
    multiply(tile, tile.a + index * rows * tile.a_row_stride, index, sums);
    FinishTile(tile, index * rows, rows, sums[0], 2 * kPanel);
  }
}

constexpr Tiles kTiles = {kRowBytes, 2 * kHeight, [](Index) -> Index { return 2; }, Multiply};

bool LinearOnAmx(const LinearParameters<uint16_t>& p, Share share) {
  PairedLinear linear;
  const TileRegisters registers;
  return linear.Run(p, kTiles, share);
}

}  // namespace
}  // namespace rt::kernels::avx512

namespace rt::kernels::amx {

rt_kernel FindKernel(const char* symbol) {
  const rt_kernel linear = avx512::FindPairedLinear<avx512::LinearOnAmx>(symbol);
  return linear ? linear : avx512::FindAmxProduct(symbol);
}

}  // namespace rt::kernels::amx
