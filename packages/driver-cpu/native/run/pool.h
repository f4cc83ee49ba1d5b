// The worker threads of the process. They start when first needed, sleep when idle, and are never joined.
//
// A job is a number of units. Its issuer deals them in even, contiguous shares to itself and to the workers that it
// leases. Each thread takes its own share from the front, and then what is left of the others' from the back. The job
// ends with its last unit, so nothing waits for a worker that is asleep or has no processor.
#pragma once

#include <atomic>
#include <cstdint>

#include "run/placement.h"

namespace rt::cpu {

inline constexpr uint32_t kMaxThreads = 64;
inline constexpr uint32_t kMaxUnits = (1 << 20) - 1;

struct Share;

// The units that one thread gets from one share.
class Claims {
 public:
  Claims(Share& share, uint32_t tag, bool is_own) : share_(share), tag_(tag), is_own_(is_own) {}

  // Moves on to another unit. Returns false where there is none.
  bool Advance();
  uint32_t unit() const { return unit_; }
  uint32_t count() const { return count_; }

 private:
  Share& share_;
  const uint32_t tag_;
  const bool is_own_;
  uint32_t unit_ = 0;
  uint32_t count_ = 0;
};

struct Job {
  // Does `claims.unit()`, and each further one until `Advance` fails. `lane` is 0 on the issuing thread.
  void (*work)(Job* job, Claims& claims, uint32_t lane);
};

// The work that a device has lately had for workers that were asleep.
struct Demand {
  uint64_t nanoseconds = 0;
  uint64_t until = 0;
};

// How many threads the machine runs at once. Issuers divide them.
void SetPoolCapacity(uint32_t threads);

// One thread's use of the pool, for one run.
class Issuer {
 public:
  Issuer(uint32_t max_threads, uint32_t spin_nanoseconds, Demand& demand)
      : max_threads_(max_threads), spin_nanoseconds_(spin_nanoseconds), demand_(demand) {}
  Issuer(const Issuer&) = delete;
  ~Issuer() {
    if (is_counted_) Leave();
  }

  // Leases workers for a job that one thread would do in `nanoseconds`, and returns how many threads it has, this one
  // included. Where that is more than 1, `Run` must follow.
  uint32_t Lease(uint32_t wanted_threads, uint64_t nanoseconds);
  // Whether other issuers kept the last lease short, so that a later one may get more. `Run` may follow this too.
  bool is_crowded() const { return is_crowded_; }
  // Returns once every unit is done, and gives the workers back.
  void Run(Job& job, uint32_t units);

 private:
  void Join();
  void Leave();
  uint64_t TakeWorkers(uint32_t count, uint32_t spare_processors, uint64_t nanoseconds);
  bool IsWorthWaking(uint64_t nanoseconds);

  const uint32_t max_threads_;
  const uint32_t spin_nanoseconds_;
  Demand& demand_;
  Placement placement_;
  uint64_t joined_at_ = 0;
  bool is_counted_ = false;
  bool is_crowded_ = false;
  int seat_ = -1;
  uint64_t workers_ = 0;
};

}  // namespace rt::cpu
