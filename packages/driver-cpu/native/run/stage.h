// Commands with no barrier between them, which run as one job.
#pragma once

#include <atomic>

#include "run/costs.h"
#include "run/pool.h"
#include "run/tiles.h"

namespace rt::cpu {

// A fill or a copy of memory that is in no cache.
inline constexpr float kTransferNanosecondsPerByte = 0.1f;

class Stage : Job {
 public:
  // `measures_again` asks for new times of the dispatches whose cost has settled too.
  Stage(const Device& device, const rt_run& run, bool measures_again);

  void Clear();
  bool is_full() const { return size_ == kMaxParts; }
  void Add(const Task& task);

  // Of one thread's work.
  float nanoseconds() const { return nanoseconds_; }
  bool is_settled() const { return is_settled_; }
  // Whether the stage is long enough for the pool to hear of it.
  bool is_long() const;
  // Asks the pool for threads, and returns whether `RunShared` is to follow.
  bool Lease(Issuer& issuer);

  // Only under the runner's guard. Returns false where the run must stop.
  bool RunAlone(TileRunner& runner);
  Status RunShared(Issuer& issuer);

 private:
  static constexpr uint32_t kMaxParts = 64;

  struct Part {
    Task task;
    uint64_t tiles_per_unit;
    uint32_t first_unit;
    uint32_t end_unit;
    bool is_measured;
    Cost cost;
    DispatchShape shape;
  };
  // A thread's unbroken work on one part.
  struct Stretch {
    uint32_t part = kMaxParts;
    uint64_t start = 0;
  };

  uint32_t UsefulThreads() const;
  uint32_t CutIntoUnits(uint32_t threads);
  uint32_t UnitsInWave(uint32_t units) const;
  void Work(Claims& claims, uint32_t lane);
  void EndStretch(const Stretch& stretch, uint32_t lane);
  static void Learn(const Part& part, float nanoseconds, bool was_shared);

  const Device& device_;
  const rt_run& run_;
  const bool measures_again_;
  bool is_settled_;
  bool wants_time_alone_;
  uint32_t size_;
  float nanoseconds_;
  float tiles_;
  uint32_t threads_ = 1;
  // Of the job that is running.
  uint32_t first_unit_ = 0;
  std::atomic<rt_status*> first_failure_ = nullptr;
  Part parts_[kMaxParts];
  // Apart from the rest, which the workers only read.
  alignas(128) uint64_t busy_nanoseconds_[kMaxParts];
};

}  // namespace rt::cpu
