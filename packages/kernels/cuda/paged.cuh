// The kernels of ../src/paged.ts. A GPU cannot refuse, so a bad page or position stores nothing, and gives NaN.
#pragma once

#include "attention.cuh"

constexpr int kPageTokens = 16, kSequenceHead = 2;

// Where a head's keys start in the cache. It is negative for a page outside the cache.
template <typename Arguments>
RT_DEVICE Offset KeysAt(const Arguments& a, int page, int key_head) {
  return unsigned(page) < unsigned(a.pages) ? (Offset(page) * a.key_heads + key_head) * 2 * kPageTokens * a.head_size
                                            : -1;
}

// Element d of the head x.
RT_DEVICE float Rotate(const float* x, const float* rotation, int size, int d) {
  const int half = size / 2, i = d < half ? d : d - half;
  return x[d] * rotation[i] + (d < half ? -x[d + half] : x[i]) * rotation[half + i];
}

// The token of a row: its position, and its sequence's pages.
struct Token {
  const float* rotation;
  const int* pages = nullptr;
  int position = -1;

  template <typename Arguments>
  RT_DEVICE Token(const Arguments& a, int row) : rotation(a.rotation + Offset(row) * a.head_size) {
    // With no early end, the loads overlap.
    _Pragma("unroll 8") for (int index = 0; index < a.sequence_count; index++) {
      const int* sequence = a.sequences + Offset(index) * (kSequenceHead + a.table_width);
      const int start = sequence[0], count = sequence[1];
      if (row >= 0 && row < count) position = start + row, pages = sequence + kSequenceHead;
      row -= count;
    }
    if (position / kPageTokens >= a.table_width) position = -1;
  }
};

// A block for each row.
template <int kThreads, typename Arguments>
RT_DEVICE void CacheWrite(const Arguments& a) {
  const Token token(a, BlockIndex());
  const float* k = a.k + a.k_offset + Offset(BlockIndex()) * a.k_row_stride;
  const float* v = a.v + a.v_offset + Offset(BlockIndex()) * a.v_row_stride;
  for (int at = ThreadIndex(); at < a.key_heads * a.head_size && token.position >= 0; at += kThreads) {
    const int d = at % a.head_size, slot = token.position % kPageTokens;
    const Offset keys = KeysAt(a, token.pages[token.position / kPageTokens], at / a.head_size);
    if (keys < 0) return;
    a.y[keys + d * kPageTokens + slot] = Rotate(k + at - d, token.rotation, a.head_size, d);
    a.y[keys + (kPageTokens + slot) * a.head_size + d] = v[at];
  }
}

// For heads of up to `kSize`. A block has one head of one row, and each warp takes a page at a time.
template <int kThreads, int kSize, typename Arguments>
RT_DEVICE void PagedAttention(const Arguments& a) {
  constexpr int kWarps = kThreads / 32, kOwn = kSize / 32, kAtOnce = kSize > 64 ? 64 : 32;
  const int row = BlockIndex() / a.heads, head = BlockIndex() % a.heads, lane = ThreadIndex() % 32,
            warp = ThreadIndex() / 32;
  const Token token(a, row);
  float* const query = SharedMemory();
  float* const all_sums = query + kSize;
  float* const all_peaks = all_sums + kWarps * kSize;
  float* const all_totals = all_peaks + kWarps;
  const float* q = a.q + a.q_offset + Offset(row) * a.q_row_stride + head * a.head_size;
  const int first = a.window > 0 ? Max(token.position + 1 - a.window, 0) : 0, key_head = head / (a.heads / a.key_heads);
  // With few rows, all the time goes to waiting for memory. So a warp asks for the whole of a page before it needs any.
  const auto prefetch = [&](int page) {
    const Offset at = page * kPageTokens <= token.position ? KeysAt(a, token.pages[page], key_head) : -1;
    for (int line = lane; line < a.head_size && at >= 0; line += 32) Prefetch(a.cache + at + 32 * line);
  };
  prefetch(first / kPageTokens + warp);
  for (int d = ThreadIndex(); d < a.head_size; d += kThreads)
    query[d] = Rotate(q, token.rotation, a.head_size, d) * a.scale;
  SyncBlock();

  Peak peak;
  float total = 0, sums[kOwn] = {};
  const auto is_seen = [&](int key) { return key >= first && key <= token.position; };
  for (int page = first / kPageTokens + warp; page * kPageTokens <= token.position; page += kWarps) {
    const Offset at = KeysAt(a, token.pages[page], key_head);
    prefetch(page + kWarps);
    if (at < 0) {
      total = Infinity() * 0;
      continue;
    }
    const float *keys = a.cache + at, *values = keys + kPageTokens * a.head_size;
    // Each half of the warp has every other element of the 16 keys.
    float dot = 0;
    RT_NO_UNROLL for (int start = 0; start < a.head_size; start += 2 * kAtOnce) {
      float loaded[kAtOnce];
      RT_UNROLL for (int i = 0; i < kAtOnce; i++) loaded[i] =
          keys[Min(start + 2 * i, a.head_size - 2) * kPageTokens + lane];
      RT_UNROLL for (int i = 0; i < kAtOnce; i++) {
        dot += start + 2 * i < a.head_size ? query[start + 2 * i + lane / kPageTokens] * loaded[i] : 0;
      }
    }
    dot += Exchange(dot, kPageTokens);
    const float score = is_seen(page * kPageTokens + lane % kPageTokens) ? dot : -Infinity();
    const float kept = peak.Raise(MaxOfLanes<kPageTokens>(score)), weight = peak.Weigh(score);
    total = total * kept + SumOfLanes<kPageTokens>(weight);
    RT_UNROLL for (int i = 0; i < kOwn; i++) sums[i] *= kept;
    constexpr int kSlots = kOwn > 4 ? 64 / kOwn : kPageTokens;
    RT_UNROLL for (int slot = 0; slot < kPageTokens; slot += kSlots) {
      float loaded[kSlots][kOwn];
      RT_UNROLL for (int j = 0; j < kSlots; j++) RT_UNROLL for (int i = 0; i < kOwn; i++) {
        loaded[j][i] = values[(slot + j) * a.head_size + Min(lane + 32 * i, a.head_size - 1)];
      }
      RT_UNROLL for (int j = 0; j < kSlots; j++) {
        const float own = Exchange(weight, lane ^ (slot + j));
        RT_UNROLL for (int i = 0; i < kOwn; i++) sums[i] +=
            own * (is_seen(page * kPageTokens + slot + j) ? loaded[j][i] : 0);
      }
    }
  }
  RT_UNROLL for (int i = 0; i < kOwn; i++) all_sums[warp * kSize + lane + 32 * i] = sums[i];
  if (lane == 0) all_peaks[warp] = peak.largest, all_totals[warp] = total;
  SyncBlock();

  for (int d = ThreadIndex(); d < a.head_size; d += kThreads) {
    RT_UNROLL for (int other = 0; other < kWarps; other++) peak.largest = fmaxf(peak.largest, all_peaks[other]);
    float sum = total = 0;
    RT_UNROLL for (int other = 0; other < kWarps; other++) {
      const float weight = peak.Weigh(all_peaks[other]);
      sum += weight * all_sums[other * kSize + d], total += weight * all_totals[other];
    }
    Store(a.y + Offset(BlockIndex()) * a.head_size + d, sum / total);
  }
}
