// The clock of deadlines and profiles, which is also that of `process.hrtime`.
#pragma once

#include <time.h>

#include <cstdint>

namespace rt {

// Nanoseconds on CLOCK_MONOTONIC.
inline uint64_t Now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

}  // namespace rt
