// Attention for a block of queries, computed transposed: scores = k * q', and sums = v' * weights. Keys and values are
// then the operand that tiles read in place, and the softmax needs no sum across lanes.
#include "cpu/attention.h"
#include "cpu/transpose.h"
#include "simd/functions.h"

namespace rt::kernels::RT_SET {
namespace {

// The scores of a block stay in L1.
constexpr Index kKeyBlock = 72;
static_assert(kKeyBlock % kSeveral == 0 && kKeyBlock % kTileRows == 0);

class QueryBlock {
 public:
  QueryBlock(const AttentionParameters& p, const KeyHead& head, Range numbers)
      : p_(p), head_(head), count_(numbers.size()), width_(RoundUp(count_, kPanel)) {
    head.ReadQueries(numbers, queries_);
    for (Index i = 0; i < width_; i++) {
      const Query& query = queries_[Min(i, count_ - 1)];
      ends_[i] = query.end;
      least_end_ = Min(least_end_, query.end);
      end_ = Max(end_, query.end);
      shares_mask_ &= query.mask == queries_[0].mask;
      largest_[i] = -kInfinity;
      totals_[i] = 0;
    }
  }

  void Run() {
    PackQueries();
    // The blocks follow all the keys, not those that these queries see, so that the threads never change a result.
    const Index length = RoundUp(CeilDiv(p_.keys, Max(CeilDiv(p_.keys, kKeyBlock), 1)), kTileRows);
    // Even with no key, one round sets the sums.
    Index first = 0;
    do {
      const Range keys = {first, Min(first + length, end_)};
      Score(keys);
      if (p_.has_mask && !shares_mask_) AddMasks(keys);
      for (Index column = 0; column < width_; column += kLanes) Weigh(keys, column);
      AddValues(keys);
      first = keys.end;
    } while (first < end_);
    for (Index column = 0; column < count_; column += kLanes) WriteResults(column);
  }

 private:
  // Row 0 of a column, in panels that have `rows` rows each.
  static float* At(float* panels, Index rows, Index column) {
    return panels + column / kPanel * rows * kPanel + column % kPanel;
  }

  void PackQueries() {
    const float scale = p_.scale;
    for (Index column = 0; column < width_; column += kPanel) {
      float* to = At(packed_, p_.head_size, column);
      TransposePanel(
          count_ - column, p_.head_size, [&](Index n) RT_LAMBDA { return queries_[column + n].q; },
          [&](Index k, Index j, Vec v) RT_LAMBDA { Store(to + k * kPanel + j, v * scale); });
    }
  }

  void Score(Range keys) {
    MultiplyBlock({.a = head_.k + keys.first * p_.k_view.row_stride,
                   .a_row_stride = p_.k_view.row_stride,
                   .b = packed_,
                   .b_panel_bytes = p_.head_size * kF32Tiles.row_bytes,
                   .depth = p_.head_size,
                   .c = scores_,
                   .c_row_stride = kPanel,
                   .c_panel_stride = kKeyBlock * kPanel,
                   .columns = width_},
                  keys.size());
  }

  void AddMasks(Range keys) {
    const Index stride = p_.mask_column_stride;
    if (stride != 1) {
      for (Index column = 0; column < count_; column++) {
        float* to = At(scores_, kKeyBlock, column);
        for (Index k = 0; k < keys.size(); k++) to[k * kPanel] += queries_[column].mask[(keys.first + k) * stride];
      }
      return;
    }
    for (Index column = 0; column < width_; column += kPanel) {
      float* to = At(scores_, kKeyBlock, column);
      TransposePanel(
          count_ - column, keys.size(), [&](Index n) RT_LAMBDA { return queries_[column + n].mask + keys.first; },
          [&](Index k, Index j, Vec v) RT_LAMBDA { Store(to + k * kPanel + j, Load(to + k * kPanel + j) + v); });
    }
  }

  // Turns the scores of one vector of queries into weights.
  void Weigh(Range keys, Index column) {
    float* const scores = At(scores_, kKeyBlock, column);
    const Index count = keys.size();
    // The rows that fill up the last step are no keys.
    const Index padded = RoundUp(count, kSeveral);
    const auto at = [&](Index k) RT_LAMBDA { return scores + k * kPanel; };
    const Vec before = Load(largest_ + column);
    auto tops = Several<kSeveral>::Of([&](int) RT_LAMBDA { return before; });
    Index k = 0;
    const Index stride = p_.mask_column_stride;
    const float* mask = p_.has_mask && shares_mask_ ? queries_[0].mask + keys.first * stride : nullptr;
    for (const Index seen_by_all = Min(count, least_end_ - keys.first); k + kSeveral <= seen_by_all; k += kSeveral) {
      RT_UNROLL for (int i = 0; i < kSeveral; i++) {
        Vec score = Load(at(k + i));
        if (mask) Store(at(k + i), score += mask[(k + i) * stride]);
        tops.at[i] = Max(tops.at[i], score);
      }
    }
    Vec largest = before;
    const Ints ends = Ints(Load(ends_ + column)) - int32_t(keys.first);
    for (; k < padded; k++) {
      Vec score = Splat(-kInfinity);
      if (k < count) score = ends > int32_t(k) ? Load(at(k)) + (mask ? mask[k * stride] : 0) : score;
      Store(at(k), score);
      largest = Max(largest, score);
    }
    RT_UNROLL for (const Vec top : tops.at) largest = Max(largest, top);

    // The values of this block and the keys of the next arrive meanwhile, a line of each row for each panel.
    const Index k_stride = p_.k_view.row_stride, v_stride = p_.v_view.row_stride, line = column - column % kPanel;
    const float* next_keys = head_.k + keys.end * k_stride + Min(line, p_.head_size - 1);
    const float* values = head_.v + keys.first * v_stride + Min(line, p_.value_size - 1);
    const Vec shift = ShiftFor(largest), rescale = ExpOfNegative(before - shift);
    Vec total = {};
    for (k = 0; k < padded; k += kSeveral) {
      const auto weights =
          ExpOfNegative(Several<kSeveral>::Of([&](int i) RT_LAMBDA { return Load(at(k + i)) - shift; }));
      RT_UNROLL for (int i = 0; i < kSeveral; i++) {
        PrefetchToL2(next_keys + (k + i) * k_stride);
        PrefetchToL2(values + (k + i) * v_stride);
        Store(at(k + i), weights.at[i]);
        total += weights.at[i];
      }
    }
    Store(largest_ + column, largest);
    Store(totals_ + column, Load(totals_ + column) * rescale + total);
    if (keys.first == 0) return;
    const Index size = p_.value_size;
    float* const sums = At(sums_, size, column);
    for (Index d = 0; d < size; d++) Store(sums + d * kPanel, Load(sums + d * kPanel) * rescale);
  }

  void AddValues(Range keys) {
    MultiplyBlock({.a = head_.v + keys.first * p_.v_view.row_stride,
                   .a_row_stride = 1,
                   .a_depth_stride = p_.v_view.row_stride,
                   .b = scores_,
                   .b_panel_bytes = kKeyBlock * kF32Tiles.row_bytes,
                   .depth = keys.size(),
                   .c = sums_,
                   .c_row_stride = kPanel,
                   .c_panel_stride = p_.value_size * kPanel,
                   .columns = width_,
                   .accumulates = keys.first > 0},
                  p_.value_size);
  }

  void WriteResults(Index column) {
    const float* sums = At(sums_, p_.value_size, column);
    const Vec total = Load(totals_ + column), inverse = 1 / total;
    ForVectors(p_.value_size, [&](Index d, Index length) RT_LAMBDA {
      Vec square[kLanes];
      RT_UNROLL for (int i = 0; i < kLanes; i++) {
        square[i] = i < length ? Normalize(p_, Load(sums + (d + i) * kPanel), total, inverse) : Vec{};
      }
      Transpose(square);
      RT_UNROLL for (int i = 0; i < kLanes; i++) {
        if (column + i < count_) StoreFirst(queries_[column + i].y + d, square[i], length);
      }
    });
  }

  const AttentionParameters& p_;
  const KeyHead& head_;
  const Index count_, width_;
  Index least_end_ = INT32_MAX, end_ = 0;
  bool shares_mask_ = true;
  Query queries_[kManyQueries];
  alignas(64) int32_t ends_[kManyQueries];
  alignas(64) float largest_[kManyQueries], totals_[kManyQueries];
  alignas(64) float scores_[kManyQueries * kKeyBlock];
  alignas(64) float packed_[kManyQueries * kLargestHead], sums_[kManyQueries * kLargestHead];
};

}  // namespace

void AttendMany(const AttentionParameters& p, const KeyHead& head, Range numbers) {
  QueryBlock block(p, head, numbers);
  block.Run();
}

}  // namespace rt::kernels::RT_SET
