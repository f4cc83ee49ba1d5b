// How a kernel finds the part of the work that its workgroup does.
#pragma once

#include "simd/vector.h"

namespace rt::kernels::RT_SET {

struct Range {
  Index first, end;
  Index size() const { return end - first; }
};

// Part `index` of `count` parts that are as even as can be.
RT_INLINE Range EvenPart(Index total, Index index, Index count) {
  const uint64_t whole = total / count, rest = total % count;
  return {Index(whole * index + rest * index / count), Index(whole * (index + 1) + rest * (index + 1) / count)};
}

// Workgroup `index` of `count`. Threads get contiguous runs of workgroups, so neighbouring work shares a cache.
struct Share {
  Index index, count, threads;

  Range Of(Index units) const { return EvenPart(units, index, count); }

  // Leaves the work to at most `most` workgroups that are spread evenly, and renumbers them. It is for work that gains
  // from larger parts. Returns false for the other workgroups.
  bool KeepAtMost(Index most) {
    if (count <= most) return true;
    const Index kept = CeilDiv(index * most, count);
    const bool is_kept = kept * count < (index + 1) * most;
    index = kept;
    count = most;
    return is_kept;
  }

  // Keeps a number that is even for the threads, and lets a long job make up for one that is slow.
  bool KeepForWork(float multiply_adds) {
    constexpr float kMinPart = 1 << 18;
    const float parts = multiply_adds / (kMinPart * threads);
    return KeepAtMost(threads * (parts < 1 ? 1 : parts < count ? Index(parts) : count));
  }
};

}  // namespace rt::kernels::RT_SET
