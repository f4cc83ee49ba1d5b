// Keeps the threads of a job on different processors.
//
// A thread that is woken while every processor is busy lands on that of a spinning worker. Linux then leaves the two
// there for milliseconds, though the waker's processor falls idle. That happens on many calls where the event loop
// hands work to a queue's thread.
#pragma once

#include <cstdint>

namespace rt::cpu {

// For the worker with this index, whenever it may have moved.
void NotePlacement(int worker);

// One issuer's watch on its workers, for one run.
class Placement {
 public:
  // Moves one of `workers`, a mask, if it was last seen on the processor of this thread or of another of them.
  void Spread(uint64_t workers, uint64_t now);

 private:
  uint64_t seen_changes_ = UINT64_MAX;
};

}  // namespace rt::cpu
