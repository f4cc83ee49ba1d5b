// A paged key-value cache, and the sequences that a call adds tokens to.
#pragma once

#include "cpu/tile.h"

namespace rt::kernels::RT_SET {

// So the keys of a page, which are stored transposed, are a panel.
inline constexpr Index kPageTokens = kPanel;
inline constexpr Index kLargestPagedHead = 512;

struct Sequence {
  // Of its new tokens.
  Index start, count;
  const int32_t* pages;
};

template <typename Parameters>
RT_INLINE Sequence SequenceAt(const Parameters& p, Index index) {
  const int32_t* row = p.sequences.data() + index * (2 + p.paged.table_width);
  return {row[0], row[1], row + 2};
}

// Whether all that the sequences reach lies within the tensors.
template <typename Parameters>
bool CheckSequences(const Parameters& p) {
  const PagedScalars& paged = p.paged;
  if (paged.head_size <= 0 || paged.head_size > kLargestPagedHead || paged.head_size % 2 != 0) return false;
  if (paged.key_heads <= 0 || paged.table_width < 0) return false;
  Index rows = 0;
  for (Index index = 0; index < paged.sequence_count; index++) {
    const auto [start, count, pages] = SequenceAt(p, index);
    const Index used = CeilDiv(start + count, kPageTokens);
    if (start < 0 || count < 0 || used > paged.table_width) return false;
    bool is_outside = false;
    for (Index i = 0; i < used; i++) is_outside |= pages[i] < 0 || pages[i] >= paged.pages;
    if (is_outside) return false;
    rows += count;
  }
  return rows == paged.rows;
}

// Where the keys of one head start in the cache. Its values follow them.
RT_INLINE Index KeysOffset(const PagedScalars& paged, Index page, Index key_head) {
  return (page * paged.key_heads + key_head) * 2 * kPageTokens * paged.head_size;
}

RT_INLINE void RotateHead(const float* x, const float* rotation, Index size, float scale, float* y) {
  const Index half = size / 2;
  ForVectors(half, [&](Index i, Index count) RT_LAMBDA {
    const Vec a = LoadFirst(x + i, count), b = LoadFirst(x + half + i, count);
    const Vec cos = LoadFirst(rotation + i, count), sin = LoadFirst(rotation + half + i, count);
    StoreFirst(y + i, (a * cos - b * sin) * scale, count);
    StoreFirst(y + half + i, (b * cos + a * sin) * scale, count);
  });
}

}  // namespace rt::kernels::RT_SET
