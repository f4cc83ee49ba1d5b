// The kernel `attention` of ../src/products.ts, with both its products on tensor cores.
#pragma once

#include "attention.cuh"

// For heads of up to `kSize`. Each warp has 16 queries, and a block takes `kKeys` keys at a time. Lane 4g + t has the
// queries g and g + 8, and of each eight keys 2t and 2t + 1. Its scores then serve as the next operand where they are.
template <int kThreads, int kSize, int kKeys, typename Arguments>
RT_DEVICE void AttendInTf32(const Arguments& a) {
  constexpr int kQueries = kThreads / 2, kStride = kSize + 4, kEighths = kKeys / 8, kWide = kSize / 32;
  float* const queries = SharedMemory();
  float* const keys = queries + kQueries * kStride;
  float* const values = keys + kKeys * kStride;

  const unsigned tiles = CeilDiv(a.queries, kQueries);
  const Head<Arguments> head(a, BlockIndex() / tiles);
  const int first_query = BlockIndex() % tiles * kQueries, lane = ThreadIndex() % 32,
            warp_row = ThreadIndex() / 32 * 16;
  const int key_count = head.KeysOf(Min(first_query + kQueries, a.queries) - 1),
            own_query = first_query + warp_row + lane / 4;
  StartCopyOfRows<kThreads, kQueries, kSize, kStride>(queries, head.q, a.q_row_stride, first_query, a.queries,
                                                      a.head_size);
  StartCopyOfRows<kThreads, kKeys, kSize, kStride>(keys, head.k, a.k_row_stride, 0, key_count, a.head_size);

  Peak peaks[2];
  float totals[2] = {}, sums[kWide][4][4] = {};
  RT_NO_UNROLL for (int first_key = 0; first_key < key_count; first_key += kKeys) {
    const int own_key = first_key + lane % 4 * 2;
    float masks[2][kEighths][2] = {}, scores[kEighths][4] = {};
    RT_UNROLL for (int half = 0; half < 2; half++) {
      if (!a.has_mask) break;
      RT_UNROLL for (int j = 0; j < 2 * kEighths; j++) masks[half][j / 2][j % 2] = masks[0][j / 2][j % 2];
      if (half == 1 && a.mask_row_stride == 0) break;
      const int query = Min(own_query + 8 * half, a.queries - 1);
      RT_UNROLL for (int j = 0; j < 2 * kEighths; j++) {
        masks[half][j / 2][j % 2] = head.MaskAt(query, Min(own_key + j / 2 * 8 + j % 2, key_count - 1));
      }
    }
    AwaitCopies<0>();
    SyncBlock();
    StartCopyOfRows<kThreads, kKeys, kSize, kStride>(values, head.v, a.v_row_stride, first_key, key_count,
                                                     a.value_size);

    RT_UNROLL for (int d = 0; d < kSize; d += 16) {
      float x[4];
      unsigned q[2][4];
      RT_UNROLL for (int part = 0; part < 2; part++) {
        LoadMatrices(queries + (warp_row + lane % 16) * kStride + d + 8 * part + lane / 16 * 4, x);
        RT_EACH(n) q[part][n] = InTf32::Pack(x[n], 0);
      }
      RT_UNROLL for (int j = 0; j < kEighths; j++) {
        LoadMatrices(keys + (8 * j + lane % 8) * kStride + d + lane / 8 * 4, x);
        MultiplyTf32(scores[j], q[0], {InTf32::Pack(x[0], 0), InTf32::Pack(x[1], 0)});
        MultiplyTf32(scores[j], q[1], {InTf32::Pack(x[2], 0), InTf32::Pack(x[3], 0)});
      }
    }
    RT_UNROLL for (int half = 0; half < 2; half++) {
      const int seen = head.KeysOf(own_query + 8 * half) - own_key;
      float largest = -Infinity();
      RT_UNROLL for (int j = 0; j < 2 * kEighths; j++) {
        float& score = scores[j / 2][2 * half + j % 2];
        score = j / 2 * 8 + j % 2 < seen ? score * a.scale + masks[half][j / 2][j % 2] : -Infinity();
        largest = fmaxf(largest, score);
      }
      const float kept = peaks[half].Raise(MaxOfLanes<4>(largest));
      totals[half] *= kept;
      RT_UNROLL for (int j = 0; j < 2 * kWide; j++) RT_EACH(n) sums[j / 2][n][2 * half + j % 2] *= kept;
      RT_UNROLL for (int j = 0; j < 2 * kEighths; j++) {
        float& score = scores[j / 2][2 * half + j % 2];
        totals[half] += score = peaks[half].Weigh(score);
      }
    }
    AwaitCopies<0>();
    SyncBlock();
    if (key_count - first_key > kKeys) {
      StartCopyOfRows<kThreads, kKeys, kSize, kStride>(keys, head.k, a.k_row_stride, first_key + kKeys, key_count,
                                                       a.head_size);
    }

    RT_UNROLL for (int j = 0; j < kEighths; j++) {
      unsigned weights[4];
      RT_EACH(n) weights[n] = InTf32::Pack(scores[j][n % 2 * 2 + n / 2], 0);
      RT_UNROLL for (int i = 0; i < kWide; i++) {
        const float* from = values + (8 * j + lane % 4 * 2) * kStride + 32 * i + lane / 4 * 4;
        const Quad even = LoadQuad(from), odd = LoadQuad(from + kStride);
        RT_EACH(n) MultiplyTf32(sums[i][n], weights, {InTf32::Pack(even.at[n], 0), InTf32::Pack(odd.at[n], 0)});
      }
    }
  }
  AwaitCopies<0>();
  RT_UNROLL for (int half = 0; half < 2; half++) {
    const float total = SumOfLanes<4>(totals[half]);
    RT_UNROLL for (int j = 0; j < 2 * kWide; j++) {
      Quad quad;
      RT_EACH(n) quad.at[n] = sums[j / 2][n][2 * half + j % 2];
      head.Store(own_query + 8 * half, j / 2 * 32 + lane % 4 * 8 + j % 2 * 4, quad, total);
    }
  }
}
