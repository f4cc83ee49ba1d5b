// The kernel `pagedAttention` of ../src/paged.ts, with both its products on tensor cores.
#pragma once

#include "paged.cuh"

constexpr int kTileQueries = 16;

// The queries of one key head in one sequence, token after token, are cut into tiles. `tile` counts those of all
// sequences.
template <typename Arguments>
struct QueryTile {
  const int group;
  const int* pages = nullptr;
  // Of the sequence: the position and the row of its first new token, and its queries.
  int start = 0, row = 0, count = 0;
  // The tile's first query.
  int first = 0;

  RT_DEVICE QueryTile(const Arguments& a, int tile) : group(a.heads / a.key_heads) {
    const int* found = nullptr;
    _Pragma("unroll 8") for (int index = 0, rows = 0; index < a.sequence_count; index++) {
      const int* sequence = a.sequences + Offset(index) * (kSequenceHead + a.table_width);
      const int tokens = Max(Min(sequence[1], a.rows - rows), 0), tiles = CeilDiv(tokens * group, kTileQueries);
      if (unsigned(tile) < unsigned(tiles)) {
        found = sequence, row = rows, count = tokens * group, first = tile * kTileQueries;
      }
      tile -= tiles, rows += tokens;
    }
    if (found) start = found[0], pages = found + kSequenceHead;
  }

  // Those past the sequence's end stand for its last query.
  RT_DEVICE int TokenOf(int query) const { return Min(first + query, count - 1) / group; }
  RT_DEVICE int HeadOf(int query, int key_head) const { return key_head * group + (first + query) % group; }
};

// For heads of up to `kSize`. A block has a tile, and each warp takes a page at a time, straight from the cache.
// Lane 4g + t has the queries g and g + 8, and the keys 4t to 4t + 3. Its scores then serve as the next operand.
template <int kThreads, int kSize, typename Arguments>
RT_DEVICE void PagedAttentionInTf32(const Arguments& a) {
  constexpr int kWarps = kThreads / 32, kWide = kSize / 32, kStride = kSize + 4;
  const int key_head = BlockIndex() % a.key_heads, lane = ThreadIndex() % 32, warp = ThreadIndex() / 32;
  const int g = lane / 4, t = lane % 4;
  const QueryTile<Arguments> tile(a, BlockIndex() / a.key_heads);
  if (tile.count == 0) return;
  float* const queries = SharedMemory();
  float* const all_sums = queries + kTileQueries * kStride;
  float* const all_peaks = all_sums + kWarps * kTileQueries * kStride;
  float* const all_totals = all_peaks + kWarps * kTileQueries;
  using Own = Share<kThreads, kTileQueries, kSize / 4>;
  const int column = 4 * Own::Piece();
  RT_UNROLL for (int i = 0; i < Own::kCount; i++) {
    const int query = Own::Row(i);
    const Offset row = tile.row + tile.TokenOf(query);
    const float* q = a.q + a.q_offset + row * a.q_row_stride + tile.HeadOf(query, key_head) * a.head_size;
    RT_EACH(n) {
      const float x = column + n < a.head_size ? Rotate(q, a.rotation + row * a.head_size, a.head_size, column + n) : 0;
      queries[query * kStride + column + n] = FromBits(InTf32::Pack(x * a.scale, 0));
    }
  }
  SyncBlock();

  const bool is_in_table =
      tile.start >= 0 && tile.start + Offset(tile.TokenOf(kTileQueries - 1)) < Offset(a.table_width) * kPageTokens;
  const auto position_of = [&](int query) { return is_in_table ? tile.start + tile.TokenOf(query) : -1; };
  const auto first_key_of = [&](int position) { return a.window > 0 ? Max(position + 1 - a.window, 0) : 0; };
  const int positions[2] = {position_of(g), position_of(g + 8)};
  const int first_key = first_key_of(position_of(0)), last_key = position_of(kTileQueries - 1);
  Peak peaks[2];
  float totals[2] = {}, sums[kWide][4][4] = {};
  RT_NO_UNROLL for (int page = first_key / kPageTokens + warp; page * kPageTokens <= last_key; page += kWarps) {
    const Offset at = KeysAt(a, tile.pages[page], key_head);
    if (at < 0) {
      totals[0] = totals[1] = Infinity() * 0;
      continue;
    }
    const float *keys = a.cache + at, *values = keys + kPageTokens * a.head_size;
    const int own_key = page * kPageTokens + 4 * t;
    // All loads come first, so that a page waits for memory once.
    Quad k[kSize / 8], v[4][kWide];
    RT_UNROLL for (int i = 0; i < kSize / 4; i++) RT_UNROLL for (int odd = 0; odd < 2; odd++) {
      const int d = 4 * i + t;
      k[i / 2].at[2 * odd + i % 2] = d < a.head_size ? keys[d * kPageTokens + 2 * g + odd] : 0;
    }
    RT_EACH(slot) RT_UNROLL for (int i = 0; i < kWide; i++) {
      const int d = 32 * i + 4 * g;
      const bool is_seen = own_key + slot >= first_key && own_key + slot <= last_key && d < a.head_size;
      v[slot][i] = is_seen ? LoadQuad(values + (4 * t + slot) * a.head_size + d) : Quad{};
    }

    // Of the even keys, and of the odd ones.
    float scores[2][4] = {};
    RT_UNROLL for (int i = 0; i < kSize / 8; i++) {
      float x[4];
      LoadMatrices(queries + lane % 16 * kStride + 8 * i + lane / 16 * 4, x);
      RT_UNROLL for (int odd = 0; odd < 2; odd++) {
        MultiplyTf32(scores[odd], {BitsOf(x[0]), BitsOf(x[1]), BitsOf(x[2]), BitsOf(x[3])},
                     {InTf32::Pack(k[i].at[2 * odd], 0), InTf32::Pack(k[i].at[2 * odd + 1], 0)});
      }
    }
    RT_UNROLL for (int half = 0; half < 2; half++) {
      float largest = -Infinity();
      RT_EACH(slot) {
        float& score = scores[slot % 2][2 * half + slot / 2];
        if (own_key + slot < first_key_of(positions[half]) || own_key + slot > positions[half]) score = -Infinity();
        largest = fmaxf(largest, score);
      }
      const float kept = peaks[half].Raise(MaxOfLanes<4>(largest));
      totals[half] *= kept;
      RT_UNROLL for (int j = 0; j < 2 * kWide; j++) RT_EACH(n) sums[j / 2][n][2 * half + j % 2] *= kept;
      RT_EACH(slot) {
        float& score = scores[slot % 2][2 * half + slot / 2];
        totals[half] += score = peaks[half].Weigh(score);
      }
    }
    RT_UNROLL for (int odd = 0; odd < 2; odd++) {
      unsigned weights[4];
      RT_EACH(n) weights[n] = InTf32::Pack(scores[odd][n % 2 * 2 + n / 2], 0);
      RT_UNROLL for (int i = 0; i < kWide; i++) RT_EACH(n) {
        MultiplyTf32(sums[i][n], weights, {InTf32::Pack(v[odd][i].at[n], 0), InTf32::Pack(v[odd + 2][i].at[n], 0)});
      }
    }
  }
  RT_UNROLL for (int half = 0; half < 2; half++) {
    const int at = warp * kTileQueries + g + 8 * half;
    const float total = SumOfLanes<4>(totals[half]);
    if (t == 0) all_peaks[at] = peaks[half].largest, all_totals[at] = total;
    RT_UNROLL for (int j = 0; j < 2 * kWide; j++) {
      Quad quad;
      RT_EACH(n) quad.at[n] = sums[j / 2][n][2 * half + j % 2];
      StoreQuad(all_sums + at * kStride + j / 2 * 32 + 8 * t + j % 2 * 4, quad);
    }
  }
  SyncBlock();

  RT_UNROLL for (int i = 0; i < Own::kCount; i++) {
    const int query = Own::Row(i);
    if (tile.first + query >= tile.count) break;
    Peak peak;
    RT_UNROLL for (int other = 0; other < kWarps; other++) peak.Raise(all_peaks[other * kTileQueries + query]);
    Quad result = {};
    float total = 0;
    RT_UNROLL for (int at = query; at < kWarps * kTileQueries; at += kTileQueries) {
      const float weight = peak.Weigh(all_peaks[at]);
      const Quad part = LoadQuad(all_sums + at * kStride + column);
      RT_EACH(n) result.at[n] += weight * part.at[n];
      total += weight * all_totals[at];
    }
    RT_EACH(n) result.at[n] /= total;
    const Offset head = Offset(tile.row + tile.TokenOf(query)) * a.heads + tile.HeadOf(query, key_head);
    StoreSome(a.y + head * a.head_size + column, a.head_size - column, result);
  }
}
