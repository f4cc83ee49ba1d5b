// The kernels `integerProduct` and `integerProductToBytes` of ../src/quantized.ts. A tile's element is a word of four
// bytes.
#pragma once

#include "conv.cuh"
#include "quantize.cuh"

// A panel of ../src/pack-integers.ts starts with a row of scales, one of zeros and one of sums.
constexpr int kHeadRows = 3;

// The operands of both kernels, and what follows from them.
template <typename Arguments>
struct IntegerOperands : Arguments {
  Quantization of_x;
  int panel_rows;

  RT_DEVICE IntegerOperands(const Arguments& a, int depth)
      : Arguments(a), of_x(a), panel_rows(kHeadRows + CeilDiv(depth, 64) * 16) {}

  // Unsigned bytes lose 128 by a flip of their top bit, and so does their zero point.
  RT_DEVICE unsigned Flip() const { return this->is_signed ? 0 : 0x80808080; }
  RT_DEVICE int SignedZero() const { return int(of_x.zero) - (this->is_signed ? 0 : 128); }
};

// As `TensorCore`. It also sums each row of x, for the zero points of the weights, and keeps that beside the row's
// sums.
template <typename Tile, int kOwnRows, int kOwnColumns>
class IntegerCore : WarpPlace<Tile, kOwnRows, kOwnColumns> {
  using Warp = WarpPlace<Tile, kOwnRows, kOwnColumns>;
  using Warp::kTall, Warp::kWide;

 public:
  using Warp::kPadBytes, Warp::kSlices;

  template <typename Operands>
  RT_DEVICE IntegerCore(const Operands& a, int column) : flip_(a.Flip()), x_zero_(a.SignedZero()) {
    if (column >= a.out_channels) return;
    const auto* head = reinterpret_cast<const int*>(a.weights) +
                       Offset(column / kPanelColumns) * a.panel_rows * kPanelColumns + column % kPanelColumns;
    scales_ = LoadQuad(reinterpret_cast<const float*>(head));
    RT_EACH(n) scales_.at[n] *= a.of_x.scale;
    zeros_ = LoadQuad(head + kPanelColumns), totals_ = LoadQuad(head + 2 * kPanelColumns);
  }

  template <int kRightStride, typename Meanwhile>
  RT_DEVICE void Accumulate(const float* left, const unsigned* right, Meanwhile meanwhile) {
    left += Warp::LeftOffset(), right += Warp::RightOffset(kRightStride);
    RT_UNROLL for (int k = 0; k < Tile::kDepth / kSlices; k += 8) {
      unsigned b[kWide][4][2];
      RT_UNROLL for (int j = 0; j < kWide; j++) RT_UNROLL for (int half = 0; half < 2; half++) {
        const auto words = LoadQuad(right + (k + 4 * half) * kRightStride + 32 * j);
        RT_EACH(n) b[j][n][half] = words.at[n];
      }
      RT_UNROLL for (int i = 0; i < kTall; i++) {
        float x[4];
        LoadMatrices(left + 16 * i * Tile::kLeftStride + k, x);
        unsigned a[4];
        RT_EACH(n) a[n] = BitsOf(x[n]) ^ flip_;
        RT_UNROLL for (int j = 0; j < kWide; j++) RT_EACH(n) MultiplyI8(sums_[i][j][n], a, b[j][n]);
        MultiplyI8(row_sums_[i], a, {0x01010101, 0x01010101});
      }
      if (k == 0) meanwhile();
    }
  }

  RT_DEVICE void Spill(float* to) const {
    Warp::Spill(reinterpret_cast<int*>(to), sums_);
    if (Warp::column_ > 0 || Warp::lane_ % 4 > 0) return;
    int* const beside = reinterpret_cast<int*>(to) + Warp::SumsOffset() + Tile::kColumns;
    RT_UNROLL for (int i = 0; i < 2 * kTall; i++) beside[8 * i * Tile::kSumsStride] = row_sums_[i / 2][i % 2 * 2];
  }

  RT_DEVICE Quad Collect(const float* row, int column) const {
    constexpr int kStride = Tile::kRows * Tile::kSumsStride;
    // Unsigned, since only the whole sum is sure to fit.
    const auto sums = SumOfSlices<kSlices>(reinterpret_cast<const unsigned*>(row) + column, kStride);
    unsigned row_sum = 0;
    RT_UNROLL for (int slice = 0; slice < kSlices; slice++) row_sum += BitsOf(row[slice * kStride + Tile::kColumns]);
    Quad result;
    RT_EACH(n)
    result.at[n] = int(sums.at[n] - zeros_.at[n] * row_sum - unsigned(x_zero_) * totals_.at[n]) * scales_.at[n];
    return result;
  }

 private:
  unsigned flip_;
  int x_zero_;
  Quad scales_ = {};
  QuadOf<int> zeros_ = {}, totals_ = {};
  int sums_[kTall][kWide][4][4] = {}, row_sums_[kTall][4] = {};
};

// The interface of `Ending`, for a result and a residual in bytes.
template <typename Arguments>
class Requantization {
 public:
  RT_DEVICE Requantization(const Arguments& a, int column, int count)
      : a_(a), count_(count), bias_(a.has_bias ? LoadSome(a.bias + column, count) : Quad{}) {}

  RT_DEVICE Quad LoadResidual(Offset at) const {
    Quad residual = {};
    RT_EACH(i)
    if (a_.has_residual && i < count_) residual.at[i] = a_.residual[at + i] & (a_.is_residual_signed ? -1 : 255);
    return residual;
  }

  template <int kRows>
  RT_DEVICE void Apply(Quad (&sums)[kRows], const Quad (&residuals)[kRows]) const {
    const float to_sum = 1 / a_.sum_scale, to_y = 1 / a_.y_scale;
    RT_UNROLL for (int row = 0; row < kRows; row++) RT_EACH(i) {
      float sum = sums[row].at[i] + bias_.at[i];
      if (a_.has_residual) {
        sum = a_.sum_scale * Clamp(rintf(sum * to_sum), a_.sum_low, a_.sum_high) +
              a_.residual_scale * (residuals[row].at[i] - a_.residual_zero);
      }
      sums[row].at[i] = rintf(sum * to_y) + a_.y_zero;
    }
  }

  RT_DEVICE void Store(Offset at, const Quad& result) const {
    StoreBytes(a_.y + at, count_, result, a_.y_low, a_.y_high);
  }

 private:
  const Arguments& a_;
  int count_;
  Quad bias_;
};

template <typename Tile, typename Core, template <typename> typename End, typename Arguments>
RT_DEVICE void IntegerProduct(const Arguments& given) {
  const int rows = given.batch * given.out_height * given.out_width,
            depth = given.kernel_height * given.kernel_width * given.channels;
  const IntegerOperands<Arguments> a(given, depth);
  const Place<Tile> at(rows, a.out_channels);
  const Fillers fillers = {(unsigned(int(a.of_x.zero)) & 255) * 0x01010101, a.Flip()};
  const Windows<Tile, signed char, false, Arguments> x(a, a.x, a.channels, at.row, rows, fillers);
  const auto* codes = reinterpret_cast<const unsigned*>(a.weights) + kHeadRows * kPanelColumns;
  const Panels<Tile, unsigned> weights(codes, at.column, a.out_channels, CeilDiv(depth, 4), a.panel_rows);
  const Target target = {Offset(at.row) * a.out_channels + at.column, a.out_channels, rows - at.row,
                         a.out_channels - at.column, at.column};
  MultiplyTile<Tile, Core, End>(a, x, weights, CeilDiv(depth, 4), target);
}
