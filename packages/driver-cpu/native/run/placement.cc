#include "run/placement.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "platform/threads.h"

namespace rt::cpu {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr int kMaxWorkers = 64;
constexpr int kUnknown = -1;
// Bounds the cost where moves do not help, as in a sandbox that makes up its processors' numbers.
constexpr uint64_t kNanosecondsBetweenMoves = 500'000;

struct Place {
  std::atomic<int> thread = 0;
  std::atomic<int> processor = kUnknown;
};

constinit Place places[kMaxWorkers];
constinit std::atomic<uint64_t> changes = 0;
constinit std::atomic<uint64_t> next_move = 0;

}  // namespace

void NotePlacement(int worker) {
  Place& place = places[worker];
  const int processor = CurrentProcessor();
  if (place.processor.load(kRelaxed) == processor) return;
  if (place.thread.load(kRelaxed) == 0) place.thread.store(CurrentThread(), kRelaxed);
  place.processor.store(processor, std::memory_order_release);
  changes.fetch_add(1, std::memory_order_release);
}

void Placement::Spread(uint64_t workers, uint64_t now) {
  const uint64_t latest = changes.load(std::memory_order_acquire);
  if (!workers || latest == seen_changes_ || now < next_move.load(kRelaxed)) return;
  seen_changes_ = latest;

  int taken[kMaxWorkers + 1];
  int* end = taken;
  *end++ = CurrentProcessor();
  Place* crowded = nullptr;
  for (; workers; workers &= workers - 1) {
    Place& place = places[std::countr_zero(workers)];
    const int processor = place.processor.load(std::memory_order_acquire);
    if (processor == kUnknown) continue;
    if (std::find(taken, end, processor) == end) {
      *end++ = processor;
    } else {
      crowded = &place;
    }
  }
  if (!crowded) return;
  next_move.store(now + kNanosecondsBetweenMoves, kRelaxed);
  if (MoveThread(crowded->thread.load(kRelaxed), {taken, end})) crowded->processor.store(kUnknown, kRelaxed);
}

}  // namespace rt::cpu
