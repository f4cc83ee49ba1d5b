// Attention for a few queries, as when decoding. Keys and values stream past once, and the sums grow in the result.
#include "cpu/attention.h"
#include "simd/functions.h"

namespace rt::kernels::RT_SET {
namespace {

// The keys and values of a block stay in L1 for the other queries.
constexpr Index kKeyBlock = 48;

struct Progress {
  float largest = -kInfinity;
  Vec totals = {};
};

// The scores of up to kLanes keys, and -inf in the other lanes.
RT_INLINE Vec Score(const AttentionParameters& p, const Query& query, const float* k, Index first, Index count) {
  const Index stride = p.k_view.row_stride;
  Vec products[kLanes] = {};
  ForVectors(p.head_size, [&](Index d, Index length) RT_LAMBDA {
    const Vec q = LoadFirst(query.q + d, length) * float(p.scale);
    const float* key = k + first * stride + d;
    RT_UNROLL for (int i = 0; i < kLanes; i++, key += i < count ? stride : 0) products[i] += q * LoadFirst(key, length);
  });
  Vec scores = SumEach(products);
  if (query.mask && p.mask_column_stride == 1) {
    scores += LoadFirst(query.mask + first, count);
  } else if (query.mask) {
    for (Index i = 0; i < count; i++) scores[i] += query.mask[(first + i) * p.mask_column_stride];
  }
  return FillFrom(scores, count, -kInfinity);
}

// y = y * rescale + weights * v, for kVectors whole vectors or for one of `length` floats.
template <int kVectors>
RT_INLINE void AddValues(const float* weights, Index count, const float* v, Index stride, Vec rescale, float* y,
                         Index length) {
  Vec sums[kVectors] = {};
  for (Index i = 0; i < count; i++, v += stride) {
    RT_UNROLL for (int j = 0; j < kVectors; j++) sums[j] += weights[i] * LoadFirst(v + j * kLanes, length);
  }
  RT_UNROLL for (int j = 0; j < kVectors; j++) {
    StoreFirst(y + j * kLanes, LoadFirst(y + j * kLanes, length) * rescale + sums[j], length);
  }
}

void AttendToBlock(const AttentionParameters& p, const KeyHead& head, const Query& query, Range keys,
                   Progress& progress) {
  alignas(64) float weights[kKeyBlock];
  Vec top = Splat(progress.largest);
  ForVectors(keys.size(), [&](Index i, Index count) RT_LAMBDA {
    const Vec scores = Score(p, query, head.k, keys.first + i, count);
    Store(weights + i, scores);
    top = Max(top, scores);
  });
  const float largest = Largest(top);
  const Vec shift = ShiftFor(Splat(largest)), rescale = ExpOfNegative(progress.largest - shift);
  progress.largest = largest;
  progress.totals *= rescale;
  for (Index i = 0; i < keys.size(); i += kLanes) {
    const Vec weight = ExpOfNegative(Load(weights + i) - shift);
    Store(weights + i, weight);
    progress.totals += weight;
  }

  const Index stride = p.v_view.row_stride, size = p.value_size;
  const float* v = head.v + keys.first * stride;
  Index d = 0;
  for (; d + 4 * kLanes <= size; d += 4 * kLanes)
    AddValues<4>(weights, keys.size(), v + d, stride, rescale, query.y + d, kLanes);
  for (; d < size; d += kLanes)
    AddValues<1>(weights, keys.size(), v + d, stride, rescale, query.y + d, Min(kLanes, size - d));
}

}  // namespace

void AttendFew(const AttentionParameters& p, const KeyHead& head, Range numbers) {
  const Index count = numbers.size();
  Query queries[kFewQueries];
  Progress progress[kFewQueries];
  head.ReadQueries(numbers, queries);
  Index end = 0;
  for (Index i = 0; i < count; i++) {
    end = Max(end, queries[i].end);
    ForVectors(p.value_size, [&](Index d, Index length) RT_LAMBDA { StoreFirst(queries[i].y + d, Vec{}, length); });
  }
  for (Index first = 0; first < end; first += kKeyBlock) {
    for (Index i = 0; i < count; i++) {
      const Range keys = {first, Min(first + kKeyBlock, queries[i].end)};
      if (keys.size() > 0) AttendToBlock(p, head, queries[i], keys, progress[i]);
    }
  }
  for (Index i = 0; i < count; i++) {
    const Vec total = Splat(Sum(progress[i].totals)), inverse = 1 / total;
    float* const y = queries[i].y;
    ForVectors(p.value_size, [&](Index d, Index length) RT_LAMBDA {
      StoreFirst(y + d, Normalize(p, LoadFirst(y + d, length), total, inverse), length);
    });
  }
}

}  // namespace rt::kernels::RT_SET
