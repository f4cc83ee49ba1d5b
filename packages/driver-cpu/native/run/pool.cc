#include "run/pool.h"

#include <algorithm>
#include <bit>
#include <cstdio>

#include "platform/processor.h"
#include "platform/threads.h"

namespace rt::cpu {

// Processors fetch cache lines in pairs.
constexpr size_t kApart = 128;
constexpr auto kRelaxed = std::memory_order_relaxed;

struct Seat;

// One thread's part of a job. Shares are never freed, so a thread that comes late reads an empty range or another tag.
struct alignas(kApart) Share {
  // The job's tag, and the first and the end of the units that are left.
  std::atomic<uint64_t> range = 0;
  // Valid for a thread that holds a unit, since the job cannot end without it.
  Job* job = nullptr;
  // Who else has a share. These may be out of date, which the tag then shows.
  std::atomic<Seat*> seat = nullptr;
  std::atomic<uint64_t> workers = 0;
  std::atomic<uint32_t> spin_nanoseconds = 0;
};

// What an issuer needs in memory that outlives its jobs.
struct Seat {
  static constexpr uint32_t kIssuerSleeps = 1u << 31;

  Share share;
  alignas(kApart) std::atomic<uint32_t> units_left = 0;
  uint32_t jobs_dealt = 0;
};

namespace {

constexpr int kUnitBits = 20;
constexpr uint64_t kOneFromFront = uint64_t{1} << kUnitBits;
// A sleeping thread takes about this long to join in, and less work than that is done sooner without it.
constexpr uint64_t kWakeNanoseconds = 40'000;
// The issuer and each woken worker wake this many more, as each wake costs its caller microseconds.
constexpr int kWakeFanOut = 2;
// After this long, a spinning worker lets any other thread have its processor.
constexpr uint64_t kYieldNanoseconds = 20'000;
constexpr uint64_t kIssuerSpinNanoseconds = 200'000;
constexpr uint64_t kLongSpinFactor = 10;
constexpr int kPausesPerClockRead = 16;

uint64_t PackRange(uint32_t tag, uint32_t first, uint32_t end) {
  return uint64_t{tag} << (2 * kUnitBits) | uint64_t{first} << kUnitBits | end;
}
uint32_t TagOf(uint64_t range) { return range >> (2 * kUnitBits); }
uint32_t FirstOf(uint64_t range) { return (range >> kUnitBits) & kMaxUnits; }
uint32_t EndOf(uint64_t range) { return range & kMaxUnits; }
uint64_t BitOf(int index) { return uint64_t{1} << index; }

uint64_t LowestBits(uint64_t mask, uint32_t count) {
  uint64_t rest = mask;
  for (; count > 0 && rest; count--) rest &= rest - 1;
  return mask ^ rest;
}

struct Worker {
  Share share;
  alignas(kApart) std::atomic<uint32_t> is_woken = 0;
  bool has_thread = false;  // for whoever takes it out of `sleepers`
};

struct Pool {
  Worker workers[kMaxThreads - 1];
  Seat seats[kMaxThreads];
  alignas(kApart) std::atomic<uint64_t> leased_workers = 0;
  std::atomic<uint64_t> taken_seats = 0;
  std::atomic<uint32_t> issuers = 0;
  std::atomic<uint32_t> capacity = 1;
  // A worker with no thread yet counts as asleep.
  alignas(kApart) std::atomic<uint64_t> sleepers = ~uint64_t{0};
  std::atomic<uint64_t> to_wake = 0;
};

constinit Pool pool;

void Drain(Share& share, uint32_t tag, bool is_own, uint32_t lane) {
  Claims claims(share, tag, is_own);
  if (!claims.Advance()) return;
  std::atomic<uint32_t>& units_left = share.seat.load(kRelaxed)->units_left;
  share.job->work(share.job, claims, lane);
  const uint32_t before = units_left.fetch_sub(claims.count(), std::memory_order_acq_rel);
  if (before == (claims.count() | Seat::kIssuerSleeps)) WakeSleeper(units_left);
}

void TakePart(Share& own, uint32_t tag, uint32_t lane) {
  Seat& seat = *own.seat.load(kRelaxed);
  // Each thread starts with its neighbour, so that thieves spread out.
  uint64_t others = std::rotr(own.workers.load(kRelaxed), lane);
  Drain(own, tag, true, lane);
  for (uint64_t rest = others; rest; rest &= rest - 1) {
    __builtin_prefetch(&pool.workers[(std::countr_zero(rest) + lane) % 64].share);
  }
  for (; others; others &= others - 1) {
    Drain(pool.workers[(std::countr_zero(others) + lane) % 64].share, tag, false, lane);
  }
  Drain(seat.share, tag, false, lane);
}

template <typename Condition, typename Action>
bool SpinUntil(Condition is_met, uint64_t nanoseconds, Action yield) {
  for (uint64_t start = 0, next_yield = kYieldNanoseconds;;) {
    for (int pauses = 0; pauses < kPausesPerClockRead; pauses++) {
      if (is_met()) return true;
      PauseInSpin();
    }
    const uint64_t now = Now();
    if (start == 0) start = now;
    if (now - start >= nanoseconds) return false;
    if (now - start >= next_yield) {
      yield();
      next_yield += kYieldNanoseconds;
    }
  }
}

void* WorkForEver(void* worker);

bool Wake(int index) {
  Worker& worker = pool.workers[index];
  if (!(pool.sleepers.fetch_and(~BitOf(index)) & BitOf(index))) return false;
  if (worker.has_thread) {
    worker.is_woken.store(1, std::memory_order_release);
    WakeSleeper(worker.is_woken);
    return true;
  }
  worker.has_thread = true;
  if (StartThread(WorkForEver, &worker)) return true;
  // The others do its share.
  worker.has_thread = false;
  pool.sleepers.fetch_or(BitOf(index));
  return false;
}

void WakeSome() {
  for (int woken = 0; woken < kWakeFanOut;) {
    const uint64_t waiting = pool.to_wake.load();
    if (!waiting) return;
    const int index = std::countr_zero(waiting);
    if ((pool.to_wake.fetch_and(~BitOf(index)) & BitOf(index)) && Wake(index)) woken++;
  }
}

void Sleep(Worker& worker, int index, uint32_t last_tag) {
  pool.sleepers.fetch_or(BitOf(index));
  const bool has_work = TagOf(worker.share.range.load()) != last_tag;
  if (has_work && (pool.sleepers.fetch_and(~BitOf(index)) & BitOf(index))) return;
  while (!worker.is_woken.exchange(0, std::memory_order_acquire)) SleepWhileEqual(worker.is_woken, 0);
  NotePlacement(index);
  WakeSome();
}

void* WorkForEver(void* argument) {
  Worker& worker = *static_cast<Worker*>(argument);
  const int index = &worker - pool.workers;
  char name[32];
  snprintf(name, sizeof name, "rt-worker-%d", index + 1);
  NameThisThread(name);
  WakeSome();

  const auto yield = [index] {
    NotePlacement(index);
    YieldProcessor();
  };
  for (uint32_t tag = 0;;) {
    const auto has_new_job = [&] { return TagOf(worker.share.range.load(kRelaxed)) != tag; };
    if (!SpinUntil(has_new_job, worker.share.spin_nanoseconds.load(kRelaxed), yield)) {
      Sleep(worker, index, tag);
      continue;
    }
    tag = TagOf(worker.share.range.load(std::memory_order_acquire));
    TakePart(worker.share, tag, index + 1);
  }
}

void AwaitLastUnit(std::atomic<uint32_t>& units_left) {
  const auto has_ended = [&] { return units_left.load(std::memory_order_acquire) == 0; };
  if (SpinUntil(has_ended, kIssuerSpinNanoseconds, [] {})) return;
  for (;;) {
    const uint32_t left = units_left.fetch_or(Seat::kIssuerSleeps, std::memory_order_acquire) | Seat::kIssuerSleeps;
    if (left == Seat::kIssuerSleeps) return;
    SleepWhileEqual(units_left, left);
  }
}

}  // namespace

bool Claims::Advance() {
  uint64_t range = share_.range.load(kRelaxed);
  while (TagOf(range) == tag_ && FirstOf(range) < EndOf(range)) {
    const uint64_t rest = is_own_ ? range + kOneFromFront : range - 1;
    if (share_.range.compare_exchange_weak(range, rest, std::memory_order_acquire, kRelaxed)) {
      unit_ = is_own_ ? FirstOf(range) : EndOf(rest);
      count_++;
      return true;
    }
  }
  return false;
}

void SetPoolCapacity(uint32_t threads) { pool.capacity.store(threads, kRelaxed); }

void Issuer::Join() {
  is_counted_ = true;
  joined_at_ = Now();
  pool.issuers.fetch_add(1, kRelaxed);
  uint64_t taken = pool.taken_seats.load(kRelaxed);
  while (max_threads_ > 1 && ~taken) {
    const int seat = std::countr_one(taken);
    if (!pool.taken_seats.compare_exchange_weak(taken, taken | BitOf(seat))) continue;
    seat_ = seat;
    return;
  }
}

void Issuer::Leave() {
  if (seat_ >= 0) pool.taken_seats.fetch_and(~BitOf(seat_));
  pool.issuers.fetch_sub(1, kRelaxed);
}

// Small jobs that follow each other closely add up, since a worker stays awake from one to the next.
bool Issuer::IsWorthWaking(uint64_t nanoseconds) {
  const uint64_t now = Now();
  if (now > demand_.until + spin_nanoseconds_) demand_.nanoseconds = 0;
  demand_.nanoseconds += nanoseconds;
  demand_.until = now + std::min(nanoseconds, kWakeNanoseconds);
  return demand_.nanoseconds >= kWakeNanoseconds;
}

uint32_t Issuer::Lease(uint32_t wanted_threads, uint64_t nanoseconds) {
  if (!is_counted_) Join();
  const uint32_t capacity = std::max(pool.capacity.load(kRelaxed), max_threads_);
  const uint32_t issuers = pool.issuers.load(kRelaxed);
  wanted_threads = seat_ < 0 ? 1 : std::min(wanted_threads, max_threads_);
  const uint32_t threads = std::min(wanted_threads, (capacity + issuers - 1) / issuers);
  workers_ = threads > 1 ? TakeWorkers(threads - 1, capacity - issuers, nanoseconds) : 0;
  const uint32_t granted = std::popcount(workers_) + 1;
  is_crowded_ = issuers > 1 && granted < wanted_threads;
  return granted;
}

uint64_t Issuer::TakeWorkers(uint32_t count, uint32_t spare_processors, uint64_t nanoseconds) {
  uint64_t usable = BitOf(spare_processors) - 1;
  uint64_t leased = pool.leased_workers.load(kRelaxed);
  const uint64_t sleepers = pool.sleepers.load(kRelaxed);
  if ((LowestBits(usable & ~leased, count) & sleepers) && !IsWorthWaking(nanoseconds)) usable &= ~sleepers;
  for (;;) {
    const uint64_t taken = LowestBits(usable & ~leased, count);
    if (!taken || pool.leased_workers.compare_exchange_weak(leased, leased | taken)) return taken;
  }
}

void Issuer::Run(Job& job, uint32_t units) {
  Seat& seat = pool.seats[seat_];
  // Never 0, and never that of another seat's job.
  constexpr uint32_t kTagsPerSeat = (1 << (64 - 2 * kUnitBits)) / kMaxThreads - 1;
  const uint32_t tag = (seat.jobs_dealt++ % kTagsPerSeat + 1) * kMaxThreads + seat_;
  seat.units_left.store(units, kRelaxed);

  const uint32_t threads = std::popcount(workers_) + 1;
  // The host takes longer between two runs of a larger model. Spinning through that is cheap beside such a run.
  const uint64_t longest_spin = std::min<uint64_t>(kLongSpinFactor * spin_nanoseconds_, UINT32_MAX);
  const uint64_t now = Now();
  const uint32_t spin_nanoseconds = std::clamp<uint64_t>((now - joined_at_) / 2, spin_nanoseconds_, longest_spin);
  uint32_t dealt = 0;
  const auto deal = [&](Share& share) {
    share.job = &job;
    share.seat.store(&seat, kRelaxed);
    share.workers.store(workers_, kRelaxed);
    share.spin_nanoseconds.store(spin_nanoseconds, kRelaxed);
    // Rounding up gives any odd unit to the issuer, which starts first.
    const uint32_t first = (dealt * units + threads - 1) / threads;
    const uint32_t end = (++dealt * units + threads - 1) / threads;
    share.range.store(PackRange(tag, first, end), std::memory_order_release);
  };
  deal(seat.share);
  for (uint64_t rest = workers_; rest; rest &= rest - 1) deal(pool.workers[std::countr_zero(rest)].share);

  // A full barrier: a worker on its way to sleep either sees its share, or is seen here.
  pool.leased_workers.fetch_or(workers_);
  if (const uint64_t asleep = workers_ & pool.sleepers.load() & ~pool.to_wake.load()) {
    pool.to_wake.fetch_or(asleep);
    WakeSome();
  }

  placement_.Spread(workers_, now);
  TakePart(seat.share, tag, 0);
  AwaitLastUnit(seat.units_left);
  pool.leased_workers.fetch_and(~workers_);
}

}  // namespace rt::cpu
