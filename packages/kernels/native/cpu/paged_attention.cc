// Attention to a paged cache. A block of queries meets the keys a few pages at a time, and rescales what it has summed
// whenever a larger score turns up.
#include "cpu/kernels.h"
#include "cpu/paged.h"
#include "simd/functions.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr Index kBlockPages = 4, kBlockKeys = kBlockPages * kPageTokens;
constexpr Index kBlockQueries = 8 * kTileRows;
constexpr int kTilePages = TilePanels(kTileRows), kTileVectors = kTilePages * kPanelVectors;
// What a query costs besides its keys, counted in keys.
constexpr Index kQueryCost = 32;

// One head of one token.
struct Query {
  Range keys;
  float* y;
  float largest;
  Vec totals;
};

// The pages of a block, for one key head. Past the last that is in use, that one repeats.
struct Pages {
  const float* keys[kBlockPages];
  Index first_key, head_size;
};

#define RT_FOR_SUMS(vectors) RT_UNROLL for (int i = 0; i < kRows; i++) RT_UNROLL for (int j = 0; j < vectors; j++)

template <int kRows>
RT_INLINE void Score(const float* q, const Pages& pages, Index first_page, float (*scores)[kBlockKeys]) {
  const Index size = pages.head_size;
  Vec sums[kRows][kTileVectors] = {};
  for (Index d = 0; d < size; d++) {
    Vec keys[kTileVectors];
    RT_UNROLL for (int j = 0; j < kTileVectors; j++) {
      const float* const line = pages.keys[first_page + j / kPanelVectors] + d * kPageTokens;
      keys[j] = Load(line + j % kPanelVectors * kLanes);
      // The values come next, and in a step of decoding they come from memory.
      if (j % kPanelVectors == 0) PrefetchToL2(line + size * kPageTokens);
    }
    RT_FOR_SUMS(kTileVectors) sums[i][j] += q[i * size + d] * keys[j];
  }
  RT_FOR_SUMS(kTileVectors) Store(&scores[i][first_page * kPageTokens + j * kLanes], sums[i][j]);
}

// Turns scores into weights, and gives the factor for the sums so far.
RT_INLINE float Weigh(Query& query, Index first_key, float* scores) {
  constexpr int kVectors = kBlockKeys / kLanes;
  const int32_t first = query.keys.first - first_key, end = query.keys.end - first_key;
  Vec top = Splat(query.largest);
  const auto seen = Several<kVectors>::Of([&](int j) RT_LAMBDA {
    const Ints keys = kLaneNumbers + j * kLanes;
    const Vec score = (keys >= first) & (keys < end) ? Load(scores + j * kLanes) : Splat(-kInfinity);
    top = Max(top, score);
    return score;
  });
  const float largest = Largest(top);
  const Vec shift = Splat(largest == -kInfinity ? 0 : largest), rescale = ExpOfNegative(query.largest - shift);
  const auto weights = ExpOfNegative(Map([&](Vec score) RT_LAMBDA { return score - shift; }, seen));
  query.largest = largest;
  query.totals *= rescale;
  RT_UNROLL for (int j = 0; j < kVectors; j++) {
    Store(scores + j * kLanes, weights.at[j]);
    query.totals += weights.at[j];
  }
  return rescale[0];
}

// For kVectors whole vectors from `d` on, or for one of `length` floats.
template <int kRows, int kVectors>
RT_INLINE void AddValues(const Query* queries, const Pages& pages, Range keys, const float (*weights)[kBlockKeys],
                         const float* rescales, Index d, Index length) {
  const Index size = pages.head_size;
  Vec sums[kRows][kVectors];
  RT_FOR_SUMS(kVectors) sums[i][j] = LoadFirst(queries[i].y + d + j * kLanes, length) * rescales[i];
  for (Index key = keys.first; key < keys.end;) {
    const Index page = key / kPageTokens, end = Min(keys.end, (page + 1) * kPageTokens);
    const float* v = pages.keys[page] + (kPageTokens + key % kPageTokens) * size + d;
    for (; key < end; key++, v += size) {
      Vec values[kVectors];
      RT_UNROLL for (int j = 0; j < kVectors; j++) values[j] = LoadFirst(v + j * kLanes, length);
      RT_FOR_SUMS(kVectors) sums[i][j] += weights[i][key] * values[j];
    }
  }
  RT_FOR_SUMS(kVectors) StoreFirst(queries[i].y + d + j * kLanes, sums[i][j], length);
}

#undef RT_FOR_SUMS

// The queries are in the order of their tokens.
template <int kRows>
void AttendTile(Query* queries, const float* q, const Pages& pages) {
  const Index first_key = pages.first_key, size = pages.head_size;
  const Range keys = {Max(queries[0].keys.first - first_key, 0),
                      Min(queries[kRows - 1].keys.end - first_key, kBlockKeys)};
  if (keys.size() <= 0) return;
  alignas(64) float scores[kRows][kBlockKeys];
  for (Index page = 0; page < kBlockPages; page += kTilePages) {
    if (page * kPageTokens < keys.end) {
      Score<kRows>(q, pages, page, scores);
    } else {
      for (auto& row : scores) __builtin_memset(row + page * kPageTokens, 0, kTileVectors * sizeof(Vec));
    }
  }
  float rescales[kRows];
  for (int i = 0; i < kRows; i++) rescales[i] = Weigh(queries[i], first_key, scores[i]);
  Index d = 0;
  for (; d + kTileVectors * kLanes <= size; d += kTileVectors * kLanes) {
    AddValues<kRows, kTileVectors>(queries, pages, keys, scores, rescales, d, kLanes);
  }
  for (; d < size; d += kLanes) AddValues<kRows, 1>(queries, pages, keys, scores, rescales, d, Min(kLanes, size - d));
}

template <int... kRows>
RT_INLINE auto ChooseTile(Index rows, std::integer_sequence<int, kRows...>) {
  static constexpr void (*kForms[])(Query*, const float*, const Pages&) = {AttendTile<kRows + 1>...};
  return kForms[rows - 1];
}

RT_INLINE Range KeysOf(const PagedAttentionParameters& p, Index position) {
  return {p.window > 0 ? Max(position + 1 - p.window, 0) : 0, position + 1};
}

// The queries of a key head are numbered token by token.
void AttendBlock(const PagedAttentionParameters& p, const Sequence& sequence, Index first_row, Index key_head,
                 Range numbers) {
  const Index size = p.paged.head_size, group = p.heads / p.paged.key_heads, count = numbers.size();
  Query queries[kBlockQueries];
  alignas(64) float q[kBlockQueries * kLargestPagedHead];
  for (Index i = 0; i < count; i++) {
    const Index token = (numbers.first + i) / group, row = first_row + token;
    const Index head = key_head * group + (numbers.first + i) % group;
    float* const y = p.y.data() + (row * p.heads + head) * size;
    queries[i] = {KeysOf(p, sequence.start + token), y, -kInfinity, Vec{}};
    RotateHead(p.q.data() + p.q_offset + row * p.q_row_stride + head * size, p.rotation.data() + row * size, size,
               p.scale, q + i * size);
    ForVectors(size, [&](Index d, Index length) RT_LAMBDA { StoreFirst(y + d, Vec{}, length); });
  }

  const RowTiles tiles(count, kTileRows);
  const Index end = queries[count - 1].keys.end, last_page = (end - 1) / kPageTokens;
  for (Index key = queries[0].keys.first / kBlockKeys * kBlockKeys; key < end; key += kBlockKeys) {
    Pages pages = {{}, key, size};
    for (Index i = 0; i < kBlockPages; i++) {
      const Index page = sequence.pages[Min(key / kPageTokens + i, last_page)];
      pages.keys[i] = p.cache.data() + KeysOffset(p.paged, page, key_head);
    }
    for (Index tile = 0; tile < tiles.count(); tile++) {
      const Index first = tiles.FirstRow(tile);
      const auto attend = ChooseTile(tiles.Height(tile), std::make_integer_sequence<int, kTileRows>{});
      attend(queries + first, q + first * size, pages);
    }
  }

  for (Index i = 0; i < count; i++) {
    const float inverse = 1 / Sum(queries[i].totals);
    float* const y = queries[i].y;
    ForVectors(size, [&](Index d, Index n) RT_LAMBDA { StoreFirst(y + d, LoadFirst(y + d, n) * inverse, n); });
  }
}

}  // namespace

bool PagedAttention(const PagedAttentionParameters& p, Share share) {
  if (!share.KeepAtMost(share.threads * (p.paged.rows > 4 * p.paged.sequence_count ? 4 : 1))) return true;
  if (!CheckSequences(p) || p.heads <= 0 || p.heads % p.paged.key_heads != 0 || p.window < 0) return false;
  const Index group = p.heads / p.paged.key_heads;
  const auto cost_at = [&](Index position) { return KeysOf(p, position).size() + kQueryCost; };
  const auto cost_of = [&](const Sequence& sequence) {
    Index cost = 0;
    for (Index token = 0; token < sequence.count; token++) cost += group * cost_at(sequence.start + token);
    return cost;
  };
  Index total = 0;
  for (Index index = 0; index < p.paged.sequence_count; index++) total += cost_of(SequenceAt(p, index));

  // A workgroup does the queries whose costs start within its share.
  const Range own = share.Of(total * p.paged.key_heads);
  for (Index index = 0, row = 0, spent = 0; index < p.paged.sequence_count && spent < own.end; index++) {
    const Sequence sequence = SequenceAt(p, index);
    const Index cost = cost_of(sequence);
    const auto queries_within = [&](Index budget) {
      Index count = 0;
      for (Index token = 0; token < sequence.count && budget > 0; token++) {
        const Index each = cost_at(sequence.start + token);
        count += budget >= group * each ? group : CeilDiv(budget, each);
        budget -= group * each;
      }
      return count;
    };
    for (Index key_head = 0; key_head < p.paged.key_heads; key_head++, spent += cost) {
      if (spent + cost <= own.first || spent >= own.end) continue;
      const Index end = queries_within(own.end - spent);
      for (Index first = queries_within(own.first - spent); first < end; first += kBlockQueries) {
        AttendBlock(p, sequence, row, key_head, {first, Min(first + kBlockQueries, end)});
      }
    }
    row += sequence.count;
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
