// For drivers in C++: whether a run has to stop.
#pragma once

#include "rt/clock.h"
#include "rt/driver.h"
#include "rt/object.h"

namespace rt {

inline Status Cancelled() { return Fail(RT_CANCELLED, "the work was cancelled"); }
inline Status PastDeadline() { return Fail(RT_DEADLINE_EXCEEDED, "the work did not end by its deadline"); }

inline Status CheckInterruption(const rt_run& run) {
  if (run.cancelled && __atomic_load_n(run.cancelled, __ATOMIC_RELAXED)) return Cancelled();
  return run.deadline && Now() >= run.deadline ? PastDeadline() : nullptr;
}

}  // namespace rt
