// The tiles of bytes on AMX. Of its eight registers, 0 to 3 hold sums, 4 and 5 rows of a, and 6 and 7 panels.
#include "cpu/amx.h"
#include "cpu/dots.h"

namespace rt::kernels::avx512 {
namespace {

template <int kHeights, int kPanels>
struct Form {
  static void Run(const ByteTile& tile) {
    constexpr bool kIsTall = kHeights > 1, kIsWide = kPanels > 1;
    constexpr Index kSumsBytes = kSumsStride * sizeof(uint32_t);
    // GCC's tile loads and stores do not tell the optimizer which memory they touch.
    asm volatile("" ::: "memory");
    _tile_zero(0);
    if (kIsWide) _tile_zero(1);
    if (kIsTall) _tile_zero(2);
    if (kIsTall && kIsWide) _tile_zero(3);
    for (Index quad = 0; quad < tile.quads; quad += kHeight) {
      const char* b = tile.b + quad * kRowBytes;
      _tile_loadd(4, tile.a + 4 * quad, tile.a_row_bytes);
      _tile_loadd(6, b, kRowBytes);
      _tile_dpbusd(0, 4, 6);
      if (kIsWide) {
        _tile_loadd(7, b + tile.b_panel_bytes, kRowBytes);
        _tile_dpbusd(1, 4, 7);
      }
      if (kIsTall) {
        _tile_loadd(5, tile.a + kHeight * tile.a_row_bytes + 4 * quad, tile.a_row_bytes);
        _tile_dpbusd(2, 5, 6);
        if (kIsWide) _tile_dpbusd(3, 5, 7);
      }
      const Index step = tile.upcoming_step;
      for (Index at = quad * step; at < (quad + kHeight) * step; at += kRowBytes) PrefetchToL2(tile.upcoming, at);
    }
    uint32_t* const lower = tile.sums + kHeight * kSumsStride;
    _tile_stored(0, tile.sums, kSumsBytes);
    if (kIsWide) _tile_stored(1, tile.sums + kPanel, kSumsBytes);
    if (kIsTall) _tile_stored(2, lower, kSumsBytes);
    if (kIsTall && kIsWide) _tile_stored(3, lower + kPanel, kSumsBytes);
    asm volatile("" ::: "memory");
  }
};

constexpr DotTiles<ByteTile> kTiles = {2 * kHeight, 2, [](const ByteTile& tile, Index rows, Index panels) {
                                         RunForm<Form, 2, 2>(tile, CeilDiv(rows, kHeight), panels);
                                       }};

template <auto kKernel, typename Parameters>
bool OnAmx(const Parameters& p, Share share) {
  const TileRegisters registers;
  return kKernel(p, share, kTiles);
}

}  // namespace

rt_kernel FindAmxProduct(const char* symbol) {
  if (strcmp(symbol, "rt_product_i8_to_f32_v1") == 0) return Enter<OnAmx<IntegerProductToF32, IntegerToF32Parameters>>;
  if (strcmp(symbol, "rt_product_i8_to_i8_v1") == 0) return Enter<OnAmx<IntegerProductToI8, IntegerToI8Parameters>>;
  return nullptr;
}

}  // namespace rt::kernels::avx512
