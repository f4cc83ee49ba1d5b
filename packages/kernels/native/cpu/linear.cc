// `linear` with sums of f32, for weights in each format.
#include "cpu/linear.h"

#include "cpu/kernels.h"

namespace rt::kernels::RT_SET {
namespace {

struct Halves : WidensToF32 {
  static constexpr Index kRowBytes = kPanel * sizeof(uint16_t);
  RT_INLINE static const uint16_t* At(const char* row, int vector) {
    return reinterpret_cast<const uint16_t*>(row) + vector * kLanes;
  }
};

struct F16 : Halves {
  RT_INLINE static Vec Load(const char* panel, Index at, int vector) { return LoadF16(At(panel + at, vector)); }
};

struct Bf16 : Halves {
  RT_INLINE static Vec Load(const char* panel, Index at, int vector) {
    return Vec(LoadHalves(At(panel + at, vector)) << 16);
  }
};

// Even rows are the low halves of their pairs, and odd rows the high ones.
struct Bf16Pairs : Halves {
  RT_INLINE static Vec Load(const char* panel, Index at, int vector) {
    const Bits pairs = Bits(RT_SET::Load(At(panel + (at & ~kRowBytes), 2 * vector)));
    return Vec(pairs << (at & kRowBytes ? 0 : 16) & 0xffff0000);
  }
};

class PlainLinear : public Product {
 public:
  template <typename Weight>
  bool Run(const LinearParameters<Weight>& p, const Tiles& format, Share share, Index depth_step = 1) {
    if (!ReadLinear(p, format, this)) return false;
    x_ = p.x.data() + p.x_offset;
    x_row_stride_ = p.x_row_stride;
    panel_depth = RoundUp(depth, depth_step);
    Product::Run(share);
    return true;
  }

 private:
  Rows RowsOf(Index, Range wanted, Range depths) final {
    return {x_ + wanted.first * x_row_stride_ + depths.first, x_row_stride_};
  }

  const float* x_;
  Index x_row_stride_;
};

// Widens in registers for few rows, and once into memory for many.
template <typename Format>
class WideningLinear final : public PlainLinear {
  static constexpr Index kManyRows = 48;

  Panels PanelsOf(Index batch, Range panels, Range depths, Index row_count) override {
    const Panels stored = Product::PanelsOf(batch, panels, depths, row_count);
    if (row_count < kManyRows) return stored;
    float* to = widened_;
    for (Index panel = 0; panel < panels.size(); panel++) {
      const char* from = static_cast<const char*>(stored.data) + panel * stored.panel_bytes;
      for (Index k = 0; k < depths.size(); k++) {
        for (int j = 0; j < kPanelVectors; j++, to += kLanes) Store(to, Format::Load(from, k * Format::kRowBytes, j));
      }
    }
    return {&kF32Tiles, widened_, depths.size() * kF32Tiles.row_bytes};
  }

  alignas(64) float widened_[kMaxPanels * kMaxChunk * kPanel];
};

template <typename Format>
bool RunWidening(const LinearParameters<uint16_t>& p, Share share, Index depth_step = 1) {
  WideningLinear<Format> linear;
  return linear.Run(p, kTilesOf<Format>, share, depth_step);
}

}  // namespace

bool LinearF32(const LinearParameters<float>& p, Share share) {
  PlainLinear linear;
  return linear.Run(p, kF32Tiles, share);
}

bool LinearF16(const LinearParameters<uint16_t>& p, Share share) { return RunWidening<F16>(p, share); }
bool LinearBf16(const LinearParameters<uint16_t>& p, Share share) { return RunWidening<Bf16>(p, share); }

bool LinearBf16Pairs(const LinearParameters<uint16_t>& p, Share share) {
  return RunWidening<Bf16Pairs>(p, share, kPairsDepthStep);
}

}  // namespace rt::kernels::RT_SET
