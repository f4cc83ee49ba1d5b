// Memory in which a fault outside any kernel is noted, and then reported as an error, instead of ending the process.
#pragma once

#include <atomic>
#include <cstdint>

#include "signal_safe_list.h"

namespace rt {

struct RangeRecord {
  std::atomic<uintptr_t> start = 0;  // 0 while the record is unused
  std::atomic<uintptr_t> end = 0;
  // It maps a file that was cut short.
  std::atomic<bool> is_lost = false;
  // It is read-only, and was written to all the same.
  std::atomic<bool> is_written = false;
  std::atomic<int> repeats = 0;
};

class WatchedRange {
 public:
  WatchedRange(const uint8_t* start, uint64_t size);
  WatchedRange(const WatchedRange&) = delete;
  ~WatchedRange();

  RangeRecord* operator->() const { return record_; }

 private:
  SignalSafeList<RangeRecord>::Entry* const record_;
};

// For the signal handler. Each returns false where `address` lies in no watched range.
// Puts zeros where a file's pages are gone.
bool ReplaceLostFilePages(void* address);
// Lets a write go ahead that cannot be abandoned, such as one by JavaScript through a view.
bool AllowStrayWrite(void* address);

}  // namespace rt
