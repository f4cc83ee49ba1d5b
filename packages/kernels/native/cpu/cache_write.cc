#include "cpu/kernels.h"
#include "cpu/paged.h"

namespace rt::kernels::RT_SET {

bool CacheWrite(const CacheWriteParameters& p, Share share) {
  if (!share.KeepAtMost(share.threads)) return true;
  if (!CheckSequences(p)) return false;
  const Index size = p.paged.head_size, rows = p.paged.rows;
  // By head first, since the tokens of a page share the cache lines of its keys.
  const Range units = share.Of(p.paged.key_heads * rows);
  for (Index head = 0, unit = 0; head < p.paged.key_heads; head++) {
    for (Index index = 0, row = 0; index < p.paged.sequence_count; index++) {
      const auto [start, count, pages] = SequenceAt(p, index);
      for (Index i = Max(units.first - unit, 0); i < Min(units.end - unit, count); i++) {
        const Index slot = (start + i) % kPageTokens;
        float* const keys = p.y.data() + KeysOffset(p.paged, pages[(start + i) / kPageTokens], head);
        float key[kLargestPagedHead];
        RotateHead(p.k.data() + p.k_offset + (row + i) * p.k_row_stride + head * size,
                   p.rotation.data() + (row + i) * size, size, 1, key);
        for (Index d = 0; d < size; d++) keys[d * kPageTokens + slot] = key[d];
        const float* const from = p.v.data() + p.v_offset + (row + i) * p.v_row_stride + head * size;
        float* const to = keys + (kPageTokens + slot) * size;
        ForVectors(size, [&](Index d, Index n) RT_LAMBDA { StoreFirst(to + d, LoadFirst(from + d, n), n); });
      }
      row += count, unit += count;
    }
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
