// `linear` with weights in blocks. Many rows in f32 widen the weights into memory, and the other forms in registers.
#include "cpu/product.h"
#include "cpu/staged_tiles.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr Index kFewRows = 12;

// Code k of each lane of a line, less the middle.
template <int kBits>
RT_INLINE Vec CodeOf(Bits line, int k) {
  const Bits shifted = line >> (k % 4 * 8 + k / 4 * 4);
#if RT_LANES == 16
  if (kBits == 4) return __builtin_shuffle(ToFloats(Bits(kLaneNumbers - 8)), Ints(shifted));
#endif
  return ToFloats((shifted & ((1 << kBits) - 1)) - (1 << (kBits - 1)));
}

template <int kBits, int kRows>
void MultiplyFloats(const BlockTile& tile) {
  // One row alone would wait for each sum.
  constexpr int kChains = kLanes == 16 ? 4 : 1;
  const BlockLayout layout = tile.layout;
  const Index stride = tile.a_row_bytes / sizeof(float), ahead = tile.prefetches ? layout.panel_bytes : 0;
  const float* a = reinterpret_cast<const float*>(tile.a);
  const char *b = tile.b, *head = b + layout.heads_at;
  Vec sums[kRows][kPanelVectors] = {};
  for (Index block = 0; block < layout.count; block++, head += layout.head_bytes) {
    Vec parts[kRows][kPanelVectors][kChains] = {};
    for (const char* end = b + layout.lines * kLineBytes; b < end; b += kLineBytes, a += 32 / kBits) {
      PrefetchToL2(b, ahead);
      RT_UNROLL for (int k = 0; k < 32 / kBits; k++) {
        RT_UNROLL for (int j = 0; j < kPanelVectors; j++) {
          const Vec code = CodeOf<kBits>(LoadBits(b + j * kVectorBytes), k);
          RT_UNROLL for (int i = 0; i < kRows; i++) parts[i][j][k % kChains] += code * a[i * stride + k];
        }
      }
    }
    PrefetchToL2(head, ahead);
    RT_UNROLL for (int j = 0; j < kPanelVectors; j++) {
      const Vec scales = layout.Scales(head, j);
      RT_UNROLL for (int i = 0; i < kRows; i++) {
        RT_UNROLL for (int chain = 1; chain < kChains; chain++) parts[i][j][0] += parts[i][j][chain];
        sums[i][j] += parts[i][j][0] * scales;
      }
      if (layout.is_centered()) continue;
      const Vec shifts = layout.Shifts(head, j, scales);
      RT_UNROLL for (int i = 0; i < kRows; i++) sums[i][j] += shifts * tile.BlockOf(i, block).sum;
    }
  }
  RT_UNROLL for (int i = 0; i < kRows; i++) {
    RT_UNROLL for (int j = 0; j < kPanelVectors; j++) Store(tile.sums + i * kSumsStride + j * kLanes, sums[i][j]);
  }
}

template <int kRows, int>
struct FloatForm {
  static void Run(const BlockTile& tile) {
    tile.layout.bits == 4 ? MultiplyFloats<4, kRows>(tile) : MultiplyFloats<8, kRows>(tile);
  }
};

constexpr int kFloatRows = kLanes == 4 ? 2 : 4;
constexpr DotTiles<BlockTile> kFloatTiles = {kFloatRows, 1, RunForm<FloatForm, kFloatRows, 1>};

// Writes a row of x with zeros up to the end of its last block, as floats or as codes.
template <bool kRounds>
void StageRow(const BlockLayout& layout, const float* x, Index depth, char* to, RowBlock* blocks) {
  const auto load = [&](Index k) RT_LAMBDA { return LoadFirst(x + k, Clamp(depth - k, 0, kLanes)); };
  for (Index block = 0, first = 0; block < layout.count; block++, first += layout.size) {
    const Index end = first + layout.size;
    Vec sums = {};
    if (!kRounds) {
      for (Index k = first; k < end; k += kLanes) {
        Store(to + k * sizeof(float), load(k));
        sums += load(k);
      }
      blocks[block].sum = Sum(sums);
      continue;
    }
    // As integers, a NaN is larger than any number, and so spoils the scale.
    const auto larger = [](Vec a, Vec b) RT_LAMBDA { return Ints(a) > Ints(b) ? a : b; };
    Vec sizes = {};
    for (Index k = first; k < end; k += kLanes) sizes = larger(sizes, Abs(load(k)));
    const float largest = Reduce(sizes, larger), inverse = largest > 1e-36f ? 127 / largest : 0;
    for (Index k = first; k < end; k += kLanes) {
      const Vec scaled = Min(load(k) * inverse, Splat(127));
      StoreBytes(reinterpret_cast<uint8_t*>(to) + k, RoundToLowBits(scaled));
      sums += Round(scaled);
    }
    const float scale = largest / 127, sum = Sum(sums);
    blocks[block] = {scale, scale * sum, sum == sum ? -layout.middle() * int32_t(sum) : 0};
  }
}

template <bool kRounds>
[[gnu::noinline]] void RunInRegisters(const BlocksParameters& p, const Ending& ending, Share share,
                                      const DotTiles<BlockTile>& tiles) {
  const BlockLayout layout(p);
  const Index blocks_at = layout.count * layout.size * (kRounds ? 1 : sizeof(float)), columns = p.columns;
  const Index row_bytes = StagedStride(blocks_at + layout.count * sizeof(RowBlock));
  alignas(64) char staged[kStagedBytes];
  const auto stage = [&](Range rows) {
    for (Index row = rows.first; row < rows.end; row++) {
      char* const to = staged + (row - rows.first) * row_bytes;
      StageRow<kRounds>(layout, p.x.data() + p.x_offset + row * p.x_row_stride, p.depth, to,
                        reinterpret_cast<RowBlock*>(to + blocks_at));
    }
  };
  ForStagedTiles(share, tiles, p.rows, columns, row_bytes, stage, [&](const TileRun& run) {
    const Index column = run.panels.first * kPanel;
    for (Index t = run.tiles.first; t < run.tiles.end; t++) {
      const Index row = run.row_tiles.FirstRow(t), height = run.row_tiles.Height(t), offset = row * columns + column;
      alignas(64) float sums[kMaxDotRows * kSumsStride];
      tiles.multiply({layout, staged + (row - run.staged_row) * row_bytes, row_bytes, blocks_at,
                      p.weights.data() + run.panels.first * layout.panel_bytes, sums, t == run.tiles.first},
                     height, run.panels.size());
      Finish(ending.At(offset, column), sums, kSumsStride, p.y.data() + offset, columns, height,
             Min(run.panels.end * kPanel, columns) - column);
    }
  });
}

class WideningLinear final : public Product {
 public:
  explicit WideningLinear(const BlocksParameters& p) : p_(p), layout_(p) {
    rows = p.rows;
    columns = y_row_stride = p.columns;
    depth = p.depth;
    y = p.y.data();
  }

 private:
  Rows RowsOf(Index, Range wanted, Range depths) override {
    return {p_.x.data() + p_.x_offset + wanted.first * p_.x_row_stride + depths.first, p_.x_row_stride};
  }

  Panels PanelsOf(Index, Range panels, Range depths, Index) override {
    const Index floats = RoundUp(depths.size(), 8) * kPanel;
    for (Index panel = 0; panel < panels.size(); panel++) {
      const char* from = p_.weights.data() + (panels.first + panel) * layout_.panel_bytes;
      float* to = widened_ + panel * floats;
      layout_.bits == 4 ? Widen<4>(from, depths, to) : Widen<8>(from, depths, to);
    }
    return {tiles, widened_, floats * Index{sizeof(float)}};
  }

  template <int kBits>
  void Widen(const char* panel, Range depths, float* to) const {
    constexpr int kCodes = 32 / kBits;
    const BlockLayout layout = layout_;
    const Index ahead = TilePanels(kTileRows) * layout.panel_bytes;
    for (Index k = depths.first, block = k / layout.size; k < depths.end; block++) {
      const char* head = panel + layout.heads_at + block * layout.head_bytes;
      Vec scales[kPanelVectors], shifts[kPanelVectors];
      RT_UNROLL for (int j = 0; j < kPanelVectors; j++) {
        scales[j] = layout.Scales(head, j);
        shifts[j] = layout.Shifts(head, j, scales[j]);
      }
      PrefetchToL2(head, ahead);
      for (const Index end = Min(depths.end, (block + 1) * layout.size); k < end; k += kCodes, to += kCodes * kPanel) {
        const char* line = panel + k / kCodes * kLineBytes;
        PrefetchToL2(line, ahead);
        RT_UNROLL for (int j = 0; j < kPanelVectors; j++) {
          const Bits codes = LoadBits(line + j * kVectorBytes);
          RT_UNROLL for (int i = 0; i < kCodes; i++) {
            Store(to + i * kPanel + j * kLanes, CodeOf<kBits>(codes, i) * scales[j] + shifts[j]);
          }
        }
      }
    }
  }

  const BlocksParameters& p_;
  const BlockLayout layout_;
  alignas(64) float widened_[kMaxPanels * kMaxChunk * kPanel];
};

[[gnu::noinline]] void RunWidening(const BlocksParameters& p, const Ending& ending, Share share) {
  WideningLinear linear(p);
  linear.ending = ending;
  // Workgroups that meet in a block of columns both widen it.
  if (share.KeepAtMost(2 * share.threads)) linear.Run(share);
}

}  // namespace

bool LinearInBlocks(const BlocksParameters& p, Share share, const DotTiles<BlockTile>& tiles) {
  Ending ending;
  const bool has_layout =
      (p.bits == 4 || p.bits == 8) && p.block_size > 0 && p.block_size <= 256 && p.block_size % 16 == 0;
  if (!has_layout || p.depth < 0 || p.depth > kMaxDepth || !ReadEnding(p, &ending)) return false;
  if (p.rounds_x) {
    RunInRegisters<true>(p, ending, share, tiles);
  } else if (p.rows <= kFewRows) {
    RunInRegisters<false>(p, ending, share, kFloatTiles);
  } else {
    RunWidening(p, ending, share);
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
