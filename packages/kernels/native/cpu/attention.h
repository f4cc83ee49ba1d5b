// Attention takes the keys a block at a time, and rescales what it has summed whenever a larger score turns up.
#pragma once

#include "cpu/share.h"

namespace rt::kernels::RT_SET {

// One query of one head.
struct Query {
  const float* q;
  const float* mask;
  float* y;
  // It sees the keys below this.
  Index end;
};

// One key head of one batch, with the queries of all the heads that use it.
class KeyHead {
 public:
  KeyHead(const AttentionParameters& p, Index index) : p_(p), batch_(index / p.key_heads) {
    const Index key_head = index % p.key_heads;
    first_head_ = key_head * (p.heads / p.key_heads);
    k = At(p.k, p.k_view, key_head, 0);
    v = At(p.v, p.v_view, key_head, 0);
  }

  // The queries are numbered head by head.
  void ReadQueries(Range numbers, Query* queries) const {
    Index head = first_head_ + numbers.first / p_.queries, row = numbers.first % p_.queries;
    for (Index i = 0; i < numbers.size(); i++) {
      queries[i] = {
          .q = At(p_.q, p_.q_view, head, row),
          .mask = p_.has_mask ? At(p_.mask, p_.mask_view, head, row) : nullptr,
          .y = p_.y.data() + batch_ * p_.y_batch_stride + head * p_.y_head_stride + row * p_.y_row_stride,
          .end = p_.is_causal ? Clamp(row + p_.causal_offset + 1, 0, p_.keys) : p_.keys,
      };
      if (++row == p_.queries) row = 0, head++;
    }
  }

  const float* k;
  const float* v;

 private:
  const float* At(const Input& tensor, const HeadView& view, Index head, Index row) const {
    return tensor.data() + view.offset + batch_ * view.batch_stride + head * view.head_stride + row * view.row_stride;
  }

  const AttentionParameters& p_;
  Index batch_, first_head_;
};

// What is taken from scores before `exp`. While all are -inf, their largest would give NaN.
RT_INLINE Vec ShiftFor(Vec largest) { return largest == -kInfinity ? Vec{} : largest; }

// Divides sums of values by the sum of their weights. That is 0 only where every score is -inf.
RT_INLINE Vec Normalize(const AttentionParameters& p, Vec sums, Vec total, Vec inverse) {
  return p.zeroes_masked_rows || p.keys == 0 ? (total == 0 ? Vec{} : sums * inverse) : sums * inverse;
}

// With a query in each lane. It takes up to kManyQueries, and heads and values up to kLargestHead.
inline constexpr Index kManyQueries = 64, kLargestHead = 1024;
void AttendMany(const AttentionParameters& p, const KeyHead& head, Range numbers);

// With dot products along the head, for up to kFewQueries.
inline constexpr Index kFewQueries = 8;
void AttendFew(const AttentionParameters& p, const KeyHead& head, Range numbers);

}  // namespace rt::kernels::RT_SET
