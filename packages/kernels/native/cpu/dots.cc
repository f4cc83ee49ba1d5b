// RT_EXTENSION names a set that adds only these tiles to RT_SET.
#include "cpu/dots.h"

#include "simd/quads.h"

namespace rt::kernels::RT_SET {
namespace {

#define RT_FOR_SUMS RT_UNROLL for (int i = 0; i < kRows; i++) RT_UNROLL for (int j = 0; j < kVectors; j++)

// Without dot products, the widened operands need registers too.
constexpr int kByteRows = kHasDots ? kTileRows : Min(kTileRows, 4), kBytePanels = kLanes == 16 ? 4 : 1;

template <int kRows, int kPanels>
struct ByteForm {
  static void Run(const ByteTile& tile) {
    constexpr int kVectors = kPanels * kPanelVectors;
    const Index row_bytes = tile.a_row_bytes, panel_bytes = tile.b_panel_bytes, step = tile.upcoming_step;
    const uint8_t* a = tile.a;
    const char* const b = tile.b;
    uintptr_t upcoming = reinterpret_cast<uintptr_t>(tile.upcoming);
    Bits sums[kRows][kVectors];
    RT_FOR_SUMS sums[i][j] = Bits{};
    for (Index at = 0, end = tile.quads * kLineBytes; at < end; at += kLineBytes, a += 4, upcoming += step) {
      asm("" : "+r"(at), "+r"(a));
      Bits line[kVectors];
      RT_UNROLL for (int j = 0; j < kVectors; j++) {
        const char* panel = b + j / kPanelVectors * panel_bytes;
        line[j] = LoadBits(panel + at + j % kPanelVectors * kVectorBytes);
        // A low tile is the only one of its panels, and is bound by memory.
        if (kRows <= 3 && j % kPanelVectors == 0) PrefetchToL2(panel, at + kPanels * panel_bytes);
      }
      if (kRows > 3) PrefetchToL2(reinterpret_cast<const void*>(upcoming));
      RT_UNROLL for (int i = 0; i < kRows; i++) {
        const Bits quad = SplatQuad(a + i * row_bytes);
        RT_UNROLL for (int j = 0; j < kVectors; j++) sums[i][j] = DotQuads(sums[i][j], quad, line[j]);
      }
    }
    uint32_t* const to = tile.sums;
    RT_FOR_SUMS StoreBits(to + i * kSumsStride + j * kLanes, sums[i][j]);
  }
};

constexpr int kBlockRows = kLanes == 16 ? 6 : kLanes == 8 ? 4 : 3, kBlockPanels = kLanes == 16 ? 2 : 1;

template <int kBits, int kRows, int kPanels>
void MultiplyBlocks(const BlockTile tile) {
  constexpr int kVectors = kPanels * kPanelVectors;
  const BlockLayout layout = tile.layout;
  const Index row_bytes = tile.a_row_bytes, panel_bytes = layout.panel_bytes;
  const Index ahead = tile.prefetches ? kPanels * panel_bytes : 0;
  const char *a = tile.a, *b = tile.b, *head = b + layout.heads_at;
  // These are touched once in a block, and leave the registers to the sums of integers.
  auto* const sums = reinterpret_cast<UnalignedVec(*)[kSumsStride / kLanes]>(tile.sums);
  RT_FOR_SUMS sums[i][j] = Vec{};
  for (Index block = 0; block < layout.count; block++, head += layout.head_bytes) {
    // Signed dots take a code of 8 bits less its middle.
    constexpr bool kCenters = kBits == 8 && kDotsAreSigned;
    Bits dots[kRows][kVectors];
    RT_FOR_SUMS dots[i][j] = kCenters ? Bits{} : SplatQuad(&tile.BlockOf(i, block).start);
    for (const char* const end = b + layout.lines * kLineBytes; b < end; b += kLineBytes) {
      Bits line[kVectors];
      RT_UNROLL for (int j = 0; j < kVectors; j++) {
        const char* from = b + j / kPanelVectors * panel_bytes + j % kPanelVectors * kVectorBytes;
        line[j] = LoadBits(from) ^ (kCenters ? 0x80808080 : 0);
        if (j % kPanelVectors == 0) PrefetchToL2(from, ahead);
      }
      RT_UNROLL for (int shift = 0; shift < 8; shift += kBits, a += 4) {
        RT_FOR_SUMS {
          const Bits quad = SplatQuad(a + i * row_bytes);
          dots[i][j] = kBits == 8 ? DotQuads(dots[i][j], line[j], quad)
                                  : DotSmallQuads(dots[i][j], line[j] >> shift & 0x0f0f0f0f, quad);
        }
      }
    }
    RT_UNROLL for (int j = 0; j < kVectors; j++) {
      const char* own = head + j / kPanelVectors * panel_bytes;
      if (j % kPanelVectors == 0) PrefetchToL2(own, ahead);
      const Vec scales = layout.Scales(own, j % kPanelVectors);
      RT_UNROLL for (int i = 0; i < kRows; i++) sums[i][j] +=
          ToFloats(dots[i][j]) * (scales * tile.BlockOf(i, block).scale);
      if (layout.is_centered()) continue;
      const Vec shifts = layout.Shifts(own, j % kPanelVectors, scales);
      RT_UNROLL for (int i = 0; i < kRows; i++) sums[i][j] += shifts * tile.BlockOf(i, block).sum;
    }
  }
}

template <int kRows, int kPanels>
struct BlockForm {
  static void Run(const BlockTile& tile) {
    tile.layout.bits == 4 ? MultiplyBlocks<4, kRows, kPanels>(tile) : MultiplyBlocks<8, kRows, kPanels>(tile);
  }
};

#undef RT_FOR_SUMS

constexpr DotTiles<ByteTile> kByteTiles = {kByteRows, kBytePanels, RunForm<ByteForm, kByteRows, kBytePanels>,
                                           kDotsAreSigned};
constexpr DotTiles<BlockTile> kBlockTiles = {kBlockRows, kBlockPanels, RunForm<BlockForm, kBlockRows, kBlockPanels>};

rt_kernel Find(const char* symbol) {
  return strcmp(symbol, "rt_linear_blocks_v1") == 0 ? Enter<WithTiles<LinearInBlocks, kBlockTiles, BlocksParameters>>
                                                    : FindIntegerProduct<kByteTiles>(symbol);
}

}  // namespace
}  // namespace rt::kernels::RT_SET

#if defined(RT_EXTENSION)
namespace rt::kernels::RT_EXTENSION {
rt_kernel FindKernel(const char* symbol) { return RT_SET::Find(symbol); }
}  // namespace rt::kernels::RT_EXTENSION
#else
rt_kernel rt::kernels::RT_SET::FindDotKernel(const char* symbol) { return Find(symbol); }
#endif
