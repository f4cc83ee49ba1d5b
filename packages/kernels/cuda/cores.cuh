// How a block's threads multiply two tiles that lie in shared memory: `left` is [rows][depth] and `right`
// [depth][columns]. The threads form slices. Each takes a part of the depth and has sums of its own, which keeps a
// small tile's block busy.
#pragma once

#include "quad.cuh"

// With plain multiply-adds in f32. A thread has `kOwnRows` by `kOwnColumns` sums.
template <typename Tile, int kOwnRows, int kOwnColumns>
class FmaCore {
  static constexpr int kDown = Tile::kRows / kOwnRows, kAcross = Tile::kColumns / kOwnColumns, kQuads = kOwnColumns / 4;

 public:
  static constexpr int kSlices = Tile::kThreads / (kDown * kAcross);
  // Between the rows of `right`, so that threads read from different banks.
  static constexpr int kPadBytes = 16;

  // A core may load what it needs for the columns that this thread collects.
  template <typename Arguments>
  RT_DEVICE FmaCore(const Arguments&, int) {}

  // It calls `meanwhile` once, when the first multiplications are under way.
  template <int kRightStride, typename Weight, typename Meanwhile>
  RT_DEVICE void Accumulate(const float* left, const Weight* right, Meanwhile meanwhile) {
    constexpr int kOwnDepth = Tile::kDepth / kSlices;
    static_assert(kOwnDepth > 0 && kOwnDepth % 4 == 0);
    left += row_ * Tile::kLeftStride + slice_ * kOwnDepth;
    right += slice_ * kOwnDepth * kRightStride + column_;
    RT_UNROLL for (int k = 0; k < kOwnDepth; k += 4) {
      Quad x[kOwnRows];
      RT_UNROLL for (int i = 0; i < kOwnRows; i++) x[i] = LoadQuad(left + i * kDown * Tile::kLeftStride + k);
      RT_EACH(step) RT_UNROLL for (int j = 0; j < kQuads; j++) {
        const auto stored = LoadQuad(right + (k + step) * kRightStride + j * 4 * kAcross);
        const Quad w = {stored.at[0], stored.at[1], stored.at[2], stored.at[3]};
        RT_UNROLL for (int i = 0; i < kOwnRows; i++) RT_EACH(n) sums_[i][j].at[n] += x[i].at[step] * w.at[n];
      }
      if (k == 0) meanwhile();
    }
  }

  // To [slices][rows][columns].
  RT_DEVICE void Spill(float* to) const {
    to += (slice_ * Tile::kRows + row_) * Tile::kSumsStride + column_;
    RT_UNROLL for (int i = 0; i < kOwnRows; i++) {
      RT_UNROLL for (int j = 0; j < kQuads; j++)
          StoreQuad(to + i * kDown * Tile::kSumsStride + j * 4 * kAcross, sums_[i][j]);
    }
  }

  // The whole sums of four columns, from the start of their row in what was spilled.
  RT_DEVICE Quad Collect(const float* row, int column) const {
    return SumOfSlices<kSlices>(row + column, Tile::kRows * Tile::kSumsStride);
  }

 private:
  const int column_ = ThreadIndex() % kAcross * 4, row_ = ThreadIndex() / kAcross % kDown;
  const int slice_ = kSlices == 1 ? 0 : ThreadIndex() / (kAcross * kDown);
  Quad sums_[kOwnRows][kQuads] = {};
};

// The precisions of tensor cores. `Pack` makes one register of an operand from `kPacked` elements.
struct InTf32 {
  static constexpr int kPacked = 1;
  // The hardware cuts off the low bits. Growing x by half a step on average makes that unbiased, keeps what is exact
  // already, and takes one instruction where a rounding that spares NaN takes three.
  static RT_DEVICE unsigned Pack(float x, float) { return BitsOf(x * 1.000352f); }
  static RT_DEVICE void Multiply(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    MultiplyTf32(sums, a, b);
  }
};

struct InF16 {
  static constexpr int kPacked = 2;
  static RT_DEVICE unsigned Pack(float low, float high) { return PackF16(low, high); }
  static RT_DEVICE unsigned Pack(F16 low, F16 high) { return low.bits | unsigned(high.bits) << 16; }
  static RT_DEVICE void Multiply(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    MultiplyF16(sums, a, b);
  }
};

struct InBf16 {
  static constexpr int kPacked = 2;
  static RT_DEVICE unsigned Pack(float low, float high) { return PackBf16(low, high); }
  static RT_DEVICE unsigned Pack(Bf16 low, Bf16 high) { return low.bits | unsigned(high.bits) << 16; }
  static RT_DEVICE void Multiply(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    MultiplyBf16(sums, a, b);
  }
};

// For tensor cores: a warp has `kOwnRows` by `kOwnColumns` sums, in multiples of 16 and of 32.
//
// Any order of the depth and of the columns serves, if both operands keep it. So a lane takes each fourth step of the
// depth, and four neighbouring columns belong to four instructions, which lets it load them at once.
template <typename Tile, int kOwnRows, int kOwnColumns>
struct WarpPlace {
  static constexpr int kDown = Tile::kRows / kOwnRows, kAcross = Tile::kColumns / kOwnColumns;
  static constexpr int kTall = kOwnRows / 16, kWide = kOwnColumns / 32;
  static constexpr int kSlices = Tile::kThreads / (32 * kDown * kAcross), kOwnDepth = Tile::kDepth / kSlices;
  static constexpr int kPadBytes = 32;

  const int lane_ = ThreadIndex() % 32, warp_ = ThreadIndex() / 32;
  const int column_ = warp_ % kAcross * kOwnColumns, row_ = warp_ / kAcross % kDown * kOwnRows;
  const int slice_ = kSlices == 1 ? 0 : warp_ / (kAcross * kDown);

  RT_DEVICE int LeftOffset() const {
    return (row_ + lane_ % 16) * Tile::kLeftStride + slice_ * kOwnDepth + lane_ / 16 * 4;
  }
  RT_DEVICE int RightOffset(int stride) const {
    return (slice_ * kOwnDepth + lane_ % 4) * stride + column_ + lane_ / 4 * 4;
  }
  RT_DEVICE int SumsOffset() const { return (slice_ * Tile::kRows + row_ + lane_ / 4) * Tile::kSumsStride; }

  template <typename Sum>
  RT_DEVICE void Spill(Sum* to, const Sum (&sums)[kTall][kWide][4][4]) const {
    to += SumsOffset() + column_ + lane_ % 4 * 8;
    RT_UNROLL for (int i = 0; i < kTall; i++) RT_UNROLL for (int j = 0; j < kWide; j++) RT_EACH(part) {
      QuadOf<Sum> quad;
      RT_EACH(n) quad.at[n] = sums[i][j][n][part];
      StoreQuad(to + (16 * i + part / 2 * 8) * Tile::kSumsStride + 32 * j + part % 2 * 4, quad);
    }
  }
};

template <typename Tile, int kOwnRows, int kOwnColumns, typename Precision>
class TensorCore : WarpPlace<Tile, kOwnRows, kOwnColumns> {
  using Warp = WarpPlace<Tile, kOwnRows, kOwnColumns>;
  using Warp::kOwnDepth, Warp::kTall, Warp::kWide;
  static constexpr int kPacked = Precision::kPacked;

 public:
  using Warp::kPadBytes, Warp::kSlices;

  template <typename Arguments>
  RT_DEVICE TensorCore(const Arguments&, int) {}

  template <int kRightStride, typename Weight, typename Meanwhile>
  RT_DEVICE void Accumulate(const float* left, const Weight* right, Meanwhile meanwhile) {
    static_assert(kOwnDepth > 0 && kOwnDepth % (8 * kPacked) == 0);
    left += Warp::LeftOffset(), right += Warp::RightOffset(kRightStride);
    RT_UNROLL for (int k = 0; k < kOwnDepth; k += 8 * kPacked) {
      unsigned b[kWide][4][2];
      RT_UNROLL for (int j = 0; j < kWide; j++) RT_UNROLL for (int half = 0; half < 2; half++) {
        const Weight* first = right + (k + 4 * half) * kRightStride + 32 * j;
        const auto low = LoadQuad(first), high = LoadQuad(first + 8 * (kPacked - 1) * kRightStride);
        RT_EACH(n) b[j][n][half] = Precision::Pack(low.at[n], high.at[n]);
      }
      RT_UNROLL for (int i = 0; i < kTall; i++) {
        float x[kPacked][4];
        RT_UNROLL for (int p = 0; p < kPacked; p++) LoadMatrices(left + 16 * i * Tile::kLeftStride + k + 8 * p, x[p]);
        unsigned a[4];
        RT_EACH(n) a[n] = Precision::Pack(x[0][n], x[kPacked - 1][n]);
        RT_UNROLL for (int j = 0; j < kWide; j++) RT_EACH(n) Precision::Multiply(sums_[i][j][n], a, b[j][n]);
      }
      if (k == 0) meanwhile();
    }
  }

  RT_DEVICE void Spill(float* to) const { Warp::Spill(to, sums_); }

  RT_DEVICE Quad Collect(const float* row, int column) const {
    return SumOfSlices<kSlices>(row + column, Tile::kRows * Tile::kSumsStride);
  }

 private:
  float sums_[kTall][kWide][4][4] = {};
};
