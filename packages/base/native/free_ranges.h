#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace rt {

// Free addresses, handed out by best fit. Neighbours merge when they come back.
class FreeRanges {
 public:
  // Returns 0 where no range is large enough.
  uintptr_t Take(uint64_t size) {
    const auto best = by_size_.lower_bound({size, 0});
    if (best == by_size_.end()) return 0;
    const auto [found_size, start] = *best;
    Remove(start);
    if (found_size > size) Insert(start + size, found_size - size);
    return start;
  }

  // Returns the size of the free range that these addresses are now part of.
  uint64_t Add(uintptr_t start, uint64_t size) {
    if (by_start_.contains(start + size)) size += Remove(start + size);
    auto before = by_start_.lower_bound(start);
    if (before != by_start_.begin() && (--before, before->first + before->second == start)) {
      start = before->first;
      size += Remove(start);
    }
    Insert(start, size);
    return size;
  }

  // Drops the free range that begins at `start`, and returns its size.
  uint64_t Remove(uintptr_t start) {
    const uint64_t size = by_start_.extract(start).mapped();
    by_size_.erase({size, start});
    return size;
  }

 private:
  void Insert(uintptr_t start, uint64_t size) {
    by_start_[start] = size;
    by_size_.insert({size, start});
  }

  std::map<uintptr_t, uint64_t> by_start_;
  std::set<std::pair<uint64_t, uintptr_t>> by_size_;
};

}  // namespace rt
