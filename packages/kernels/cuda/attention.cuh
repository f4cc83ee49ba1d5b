// The kernel `attention` of ../src/products.ts. Each form keeps a running softmax, so it never holds all the scores.
#pragma once

#include "product.cuh"

// The operands of one head of one batch.
template <typename Arguments>
struct Head {
  const Arguments& a;
  const float *q, *k, *v, *mask;
  float* y;

  RT_DEVICE Head(const Arguments& a, unsigned index) : a(a) {
    const Offset batch = index / a.heads, head = index % a.heads, key_head = unsigned(head) / (a.heads / a.key_heads);
    q = a.q + a.q_offset + batch * a.q_batch_stride + head * a.q_head_stride;
    k = a.k + a.k_offset + batch * a.k_batch_stride + key_head * a.k_head_stride;
    v = a.v + a.v_offset + batch * a.v_batch_stride + key_head * a.v_head_stride;
    mask = a.mask + a.mask_offset + batch * a.mask_batch_stride + head * a.mask_head_stride;
    y = a.y + batch * a.y_batch_stride + head * a.y_head_stride;
  }

  // How many keys a query sees.
  RT_DEVICE int KeysOf(int query) const {
    const Offset limit = Offset(query) + a.causal_offset + 1;
    return query >= a.queries ? 0 : a.is_causal && limit < a.keys ? int(limit < 0 ? 0 : limit) : a.keys;
  }

  // What is added to the score of a key that the query sees.
  RT_DEVICE float MaskAt(int query, int key) const {
    return a.has_mask ? mask[Offset(query) * a.mask_row_stride + Offset(key) * a.mask_column_stride] : 0;
  }

  // `total` is the sum of the weights, and is 0 only where every score is -inf.
  RT_DEVICE void Store(int query, int column, Quad sums, float total) const {
    const float factor = total == 0 && (a.zeroes_masked_rows || a.keys == 0) ? 0 : 1 / total;
    RT_EACH(i) sums.at[i] = factor == 0 ? 0 : sums.at[i] * factor;
    if (query < a.queries) StoreSome(y + Offset(query) * a.y_row_stride + column, a.value_size - column, sums);
  }
};

// The largest score so far, from which the weights are measured.
struct Peak {
  float largest = -Infinity();

  RT_DEVICE float Weigh(float score) const { return FastExp(score - (largest == -Infinity() ? 0 : largest)); }

  // Gives the factor by which earlier weights shrink.
  RT_DEVICE float Raise(float score) {
    const float before = largest;
    largest = fmaxf(largest, score);
    return Weigh(before);
  }
};

// Starts to copy `kRows` rows of `kSize` floats to shared memory, with zeros past `rows` and `size`.
template <int kThreads, int kRows, int kSize, int kStride>
RT_DEVICE void StartCopyOfRows(float* to, const float* from, int stride, int first, int rows, int size) {
  using Own = Share<kThreads, kRows, kSize / 4>;
  const int column = 4 * Own::Piece();
  const auto copy = [&](int i, bool is_whole) {
    const int row = first + Own::Row(i);
    if (!Own::Has(i)) return;
    StartCopyOfSome(to + Own::Row(i) * kStride + column, from + Offset(row) * stride + column,
                    row < rows ? size - column : 0, is_whole);
  };
  if (IsAligned(from, stride, size)) {
    RT_UNROLL for (int i = 0; i < Own::kCount; i++) copy(i, true);
  } else {
    RT_NO_UNROLL for (int i = 0; i < Own::kCount; i++) copy(i, false);
  }
  EndCopyGroup();
}

// For heads of up to `kSize`. Eight lanes share `kOwn` queries, and a block takes `kKeys` keys at a time.
template <int kThreads, int kSize, int kOwn, int kKeys, typename Arguments>
RT_DEVICE void AttendInTiles(const Arguments& a) {
  constexpr int kTeams = kThreads / 8, kQueries = kTeams * kOwn, kOwnKeys = kKeys / 8, kQuads = kSize / 32;
  constexpr int kStride = kSize + 4, kWeightsStride = kKeys + 8;
  float* const queries = SharedMemory();
  float* const keys = queries + kQueries * kStride;
  float* const values = keys + kKeys * kStride;
  float* const weights = values + kKeys * kStride;

  const unsigned tiles = CeilDiv(a.queries, kQueries);
  const Head<Arguments> head(a, BlockIndex() / tiles);
  const int first_query = BlockIndex() % tiles * kQueries, lane = ThreadIndex() % 8, team = ThreadIndex() / 8;
  const int key_count = head.KeysOf(Min(first_query + kQueries, a.queries) - 1);
  StartCopyOfRows<kThreads, kQueries, kSize, kStride>(queries, head.q, a.q_row_stride, first_query, a.queries,
                                                      a.head_size);
  StartCopyOfRows<kThreads, kKeys, kSize, kStride>(keys, head.k, a.k_row_stride, 0, key_count, a.head_size);

  Peak peaks[kOwn];
  float totals[kOwn] = {};
  Quad sums[kOwn][kQuads] = {};
  RT_NO_UNROLL for (int first_key = 0; first_key < key_count; first_key += kKeys) {
    float masks[kOwn][kOwnKeys], scores[kOwn][kOwnKeys] = {};
    RT_UNROLL for (int i = 0; i < kOwn; i++) RT_UNROLL for (int j = 0; j < kOwnKeys; j++) {
      const int query = first_query + team + i * kTeams, key = first_key + lane + 8 * j;
      masks[i][j] = key < head.KeysOf(query) ? head.MaskAt(query, key) : 0;
    }
    AwaitCopies<0>();
    SyncBlock();
    StartCopyOfRows<kThreads, kKeys, kSize, kStride>(values, head.v, a.v_row_stride, first_key, key_count,
                                                     a.value_size);

    _Pragma("unroll 4") for (int d = 0; d < kSize; d += 4) {
      Quad q[kOwn];
      RT_UNROLL for (int i = 0; i < kOwn; i++) q[i] = LoadQuad(queries + (team + i * kTeams) * kStride + d);
      RT_UNROLL for (int j = 0; j < kOwnKeys; j++) {
        const Quad k = LoadQuad(keys + (lane + 8 * j) * kStride + d);
        RT_UNROLL for (int i = 0; i < kOwn; i++) RT_EACH(n) scores[i][j] += q[i].at[n] * k.at[n];
      }
    }
    RT_UNROLL for (int i = 0; i < kOwn; i++) {
      const int seen = head.KeysOf(first_query + team + i * kTeams) - first_key - lane;
      float largest = -Infinity();
      RT_UNROLL for (int j = 0; j < kOwnKeys; j++) {
        scores[i][j] = 8 * j < seen ? scores[i][j] * a.scale + masks[i][j] : -Infinity();
        largest = fmaxf(largest, scores[i][j]);
      }
      const float kept = peaks[i].Raise(MaxOfLanes<8>(largest));
      totals[i] *= kept;
      RT_UNROLL for (int j = 0; j < kQuads; j++) RT_EACH(n) sums[i][j].at[n] *= kept;
      RT_UNROLL for (int j = 0; j < kOwnKeys; j++) {
        totals[i] += weights[(team + i * kTeams) * kWeightsStride + lane + 8 * j] = peaks[i].Weigh(scores[i][j]);
      }
    }
    AwaitCopies<0>();
    SyncBlock();
    if (key_count - first_key > kKeys) {
      StartCopyOfRows<kThreads, kKeys, kSize, kStride>(keys, head.k, a.k_row_stride, first_key + kKeys, key_count,
                                                       a.head_size);
    }

    _Pragma("unroll 4") for (int key = 0; key < kKeys; key += 4) {
      Quad w[kOwn];
      RT_UNROLL for (int i = 0; i < kOwn; i++) w[i] = LoadQuad(weights + (team + i * kTeams) * kWeightsStride + key);
      RT_EACH(step) RT_UNROLL for (int j = 0; j < kQuads; j++) {
        const Quad v = LoadQuad(values + (key + step) * kStride + 4 * lane + 32 * j);
        RT_UNROLL for (int i = 0; i < kOwn; i++) RT_EACH(n) sums[i][j].at[n] += w[i].at[step] * v.at[n];
      }
    }
  }
  AwaitCopies<0>();
  RT_UNROLL for (int i = 0; i < kOwn; i++) {
    const float total = SumOfLanes<8>(totals[i]);
    RT_UNROLL for (int j = 0; j < kQuads; j++)
        head.Store(first_query + team + i * kTeams, 4 * lane + 32 * j, sums[i][j], total);
  }
}

// For heads of any size. A block has one query and 64 columns of the values, and teams of 16 lanes share the keys.
template <int kThreads, typename Arguments>
RT_DEVICE void AttendOneByOne(const Arguments& a) {
  constexpr int kTeams = kThreads / 16, kAtOnce = 4;
  const unsigned parts = CeilDiv(a.value_size, 64), line = BlockIndex() / parts;
  const Head<Arguments> head(a, line / a.queries);
  const int query = line % a.queries, lane = ThreadIndex() % 16, team = ThreadIndex() / 16;
  const int column = BlockIndex() % parts * 64 + 4 * lane, key_count = head.KeysOf(query);

  Peak peak;
  float total = 0;
  Quad sums = {};
  for (int first_key = 0; first_key < key_count; first_key += kTeams * kAtOnce) {
    const auto key_of = [&](int j) { return first_key + team + j * kTeams; };
    Quad v[kAtOnce];
    float masks[kAtOnce], scores[kAtOnce] = {};
    RT_UNROLL for (int j = 0; j < kAtOnce; j++) {
      const bool is_seen = key_of(j) < key_count;
      v[j] = LoadSome(head.v + Offset(key_of(j)) * a.v_row_stride + column, is_seen ? a.value_size - column : 0);
      masks[j] = is_seen ? head.MaskAt(query, key_of(j)) : 0;
    }
    for (int d = 4 * lane; d < a.head_size; d += 64) {
      const Quad q = LoadSome(head.q + Offset(query) * a.q_row_stride + d, a.head_size - d);
      Quad k[kAtOnce];
      RT_UNROLL for (int j = 0; j < kAtOnce; j++) {
        k[j] = LoadSome(head.k + Offset(key_of(j)) * a.k_row_stride + d, key_of(j) < key_count ? a.head_size - d : 0);
      }
      RT_UNROLL for (int j = 0; j < kAtOnce; j++) RT_EACH(n) scores[j] += q.at[n] * k[j].at[n];
    }
    RT_UNROLL for (int j = 0; j < kAtOnce; j++) {
      const float dot = SumOfLanes<16>(scores[j]),
                  score = key_of(j) < key_count ? dot * a.scale + masks[j] : -Infinity();
      const float kept = peak.Raise(score), weight = peak.Weigh(score);
      total = total * kept + weight;
      RT_EACH(n) sums.at[n] = sums.at[n] * kept + weight * v[j].at[n];
    }
  }

  float* const all_sums = SharedMemory();
  float* const all_peaks = all_sums + 4 * kThreads;
  float* const all_totals = all_peaks + kTeams;
  StoreQuad(all_sums + 4 * ThreadIndex(), sums);
  if (lane == 0) all_peaks[team] = peak.largest, all_totals[team] = total;
  SyncBlock();
  if (team > 0) return;
  RT_UNROLL for (int other = 1; other < kTeams; other++) peak.largest = fmaxf(peak.largest, all_peaks[other]);
  total = 0, sums = {};
  RT_UNROLL for (int other = 0; other < kTeams; other++) {
    const float weight = peak.Weigh(all_peaks[other]);
    const Quad part = LoadQuad(all_sums + 4 * (16 * other + lane));
    total += weight * all_totals[other];
    RT_EACH(n) sums.at[n] += weight * part.at[n];
  }
  head.Store(query, column, sums, total);
}
