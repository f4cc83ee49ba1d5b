#include "cpu/attention.h"

#include "cpu/kernels.h"
#include "cpu/tile.h"

namespace rt::kernels::RT_SET {

bool Attention(const AttentionParameters& p, Share share) {
  if (p.heads <= 0) return true;
  if (p.key_heads <= 0 || p.heads % p.key_heads != 0 || p.keys < 0 || p.head_size < 0) return false;
  if (p.batch <= 0 || p.queries <= 0 || p.value_size <= 0) return true;
  const Index key_heads = p.batch * p.key_heads, queries = p.heads / p.key_heads * p.queries;
  if (!share.KeepForWork(float(key_heads) * Max(queries, 8) * p.keys * (p.head_size + p.value_size))) return true;

  if (queries <= kFewQueries || Max(p.head_size, p.value_size) > kLargestHead) {
    const Range units = share.Of(key_heads * queries);
    for (Index unit = units.first, count; unit < units.end; unit += count) {
      const Index first = unit % queries;
      count = Min(kFewQueries, Min(queries - first, units.end - unit));
      AttendFew(p, KeyHead(p, unit / queries), {first, first + count});
    }
    return true;
  }

  const Index panels = CeilDiv(queries, kPanel);
  Index blocks = CeilDiv(queries, kManyQueries);
  // Narrower blocks are slower, but keep more threads busy.
  while (blocks < panels && key_heads * blocks < 2 * share.threads && key_heads * blocks % share.threads != 0) blocks++;
  const Range units = share.Of(key_heads * blocks);
  for (Index unit = units.first; unit < units.end; unit++) {
    const Range block = EvenPart(panels, unit % blocks, blocks);
    AttendMany(p, KeyHead(p, unit / blocks), {block.first * kPanel, Min(block.end * kPanel, queries)});
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
