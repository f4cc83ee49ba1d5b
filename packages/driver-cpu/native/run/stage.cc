#include "run/stage.h"

#include <algorithm>

#include "platform/threads.h"

namespace rt::cpu {
namespace {

// Below this for each thread, handing work over and moving its data between caches takes longer than doing it.
constexpr float kMinShareNanoseconds = 3'000;
// A unit is long beside the cost of claiming it, and short beside a thread's share, so that the threads end together.
constexpr float kShortestUnitNanoseconds = 1'000;
constexpr float kLongestUnitNanoseconds = 50'000;
constexpr float kUnitsPerThread = 16;
constexpr uint64_t kMaxUnitsPerPart = 8192;
// While other issuers hold workers, a long stage runs in waves of this length, and asks again after each.
constexpr float kWaveNanoseconds = 1'000'000;
constexpr float kMinWaveUnitsPerThread = 4;
// Two clock reads would show in anything shorter.
constexpr float kWorthMeasuringNanoseconds = 2'000;
// Sharing makes a short dispatch seem up to this many times as long, which must not be the reason to go on sharing it.
constexpr float kShortNanoseconds = 50'000;
constexpr float kSharingInflation = 3;

}  // namespace

Stage::Stage(const Device& device, const rt_run& run, bool measures_again)
    : Job{[](Job* job, Claims& claims, uint32_t lane) { static_cast<Stage*>(job)->Work(claims, lane); }},
      device_(device),
      run_(run),
      measures_again_(measures_again) {
  static_assert(kMaxParts * kMaxUnitsPerPart <= kMaxUnits);
  Clear();
}

void Stage::Clear() {
  is_settled_ = true;
  wants_time_alone_ = false;
  size_ = 0;
  nanoseconds_ = 0;
  tiles_ = 0;
}

void Stage::Add(const Task& task) {
  if (task.tiles == 0) return;
  Part& part = parts_[size_++];
  part.task = task;
  if (task.is_dispatch()) {
    part.shape = DispatchShape::Of(*task.command, task.bindings, task.count);
    part.cost = KernelsOf(*task.command).costs->Estimate(part.shape);
    part.is_measured =
        !part.cost.is_settled() || (measures_again_ && part.cost.nanoseconds > kWorthMeasuringNanoseconds);
    is_settled_ &= part.cost.is_settled();
    wants_time_alone_ |= part.cost.samples == Cost::kSettledSamples - 1;
  } else {
    part.cost = {task.target().length * kTransferNanosecondsPerByte, Cost::kSettledSamples};
    part.is_measured = false;
  }
  nanoseconds_ += part.cost.nanoseconds;
  tiles_ += task.tiles;
}

bool Stage::is_long() const { return nanoseconds_ >= 2 * kMinShareNanoseconds; }

uint32_t Stage::UsefulThreads() const {
  if (wants_time_alone_ && nanoseconds_ < kShortNanoseconds) return 1;
  return std::min({nanoseconds_ / kMinShareNanoseconds, tiles_, float{kMaxThreads}});
}

bool Stage::Lease(Issuer& issuer) {
  threads_ = issuer.Lease(UsefulThreads(), std::min(nanoseconds_, kWaveNanoseconds));
  return threads_ > 1 || (issuer.is_crowded() && nanoseconds_ > kWaveNanoseconds);
}

bool Stage::RunAlone(TileRunner& runner) {
  for (uint32_t i = 0; i < size_; i++) {
    const Part& part = parts_[i];
    const bool is_timed = part.is_measured || run_.profiler;
    const uint64_t start = is_timed ? Now() : 0;
    if (!runner.Run(part.task, 0, part.task.tiles)) return false;
    if (!is_timed) continue;
    const uint64_t end = Now();
    if (part.is_measured) Learn(part, end - start, false);
    if (run_.profiler) run_.profiler->record(run_.profiler, part.task.command, 0, start, end);
  }
  return true;
}

uint32_t Stage::CutIntoUnits(uint32_t threads) {
  const float unit_nanoseconds =
      std::clamp(nanoseconds_ / (threads * kUnitsPerThread), kShortestUnitNanoseconds, kLongestUnitNanoseconds);
  uint32_t units = 0;
  for (uint32_t i = 0; i < size_; i++) {
    Part& part = parts_[i];
    const uint64_t tiles = part.task.tiles;
    const uint64_t wanted = std::clamp<float>(part.cost.nanoseconds / unit_nanoseconds, 1, kMaxUnitsPerPart);
    part.tiles_per_unit = (tiles + wanted - 1) / wanted;
    part.first_unit = units;
    units += (tiles + part.tiles_per_unit - 1) / part.tiles_per_unit;
    part.end_unit = units;
    if (part.is_measured) busy_nanoseconds_[i] = 0;
  }
  return units;
}

uint32_t Stage::UnitsInWave(uint32_t units) const {
  const float for_each_thread = std::max(units * kWaveNanoseconds / nanoseconds_, kMinWaveUnitsPerThread);
  return std::min<float>(threads_ * for_each_thread, units - first_unit_);
}

Status Stage::RunShared(Issuer& issuer) {
  const uint32_t units = CutIntoUnits(issuer.is_crowded() ? device_.settings.threads : threads_);
  for (first_unit_ = 0;; Lease(issuer)) {
    const uint32_t count = issuer.is_crowded() ? UnitsInWave(units) : units - first_unit_;
    issuer.Run(*this, count);
    if (rt_status* failure = first_failure_.load(std::memory_order_relaxed)) return Status::Adopt(failure);
    first_unit_ += count;
    if (first_unit_ == units) break;
  }
  for (uint32_t i = 0; i < size_; i++) {
    if (parts_[i].is_measured) Learn(parts_[i], busy_nanoseconds_[i], true);
  }
  return nullptr;
}

void Stage::Work(Claims& claims, uint32_t lane) {
  TileRunner runner(device_, run_);
  Status failure = runner.Guard([&] {
    Stretch stretch;
    uint32_t index = 0;
    do {
      if (first_failure_.load(std::memory_order_relaxed)) return;
      const uint32_t unit = first_unit_ + claims.unit();
      while (unit >= parts_[index].end_unit) index++;
      while (unit < parts_[index].first_unit) index--;
      const Part& part = parts_[index];
      if (index != stretch.part) {
        EndStretch(stretch, lane);
        stretch = {index, part.is_measured || run_.profiler ? Now() : 0};
      }
      const uint64_t first = (unit - part.first_unit) * part.tiles_per_unit;
      if (!runner.Run(part.task, first, std::min(first + part.tiles_per_unit, part.task.tiles))) return;
    } while (claims.Advance());
    EndStretch(stretch, lane);
  });
  rt_status* none = nullptr;
  if (failure && first_failure_.compare_exchange_strong(none, failure.get())) (void)failure.Leak();
  // After a failure, the job still ends only once all its units are claimed.
  while (claims.Advance()) continue;
}

void Stage::EndStretch(const Stretch& stretch, uint32_t lane) {
  if (stretch.start == 0) return;
  const uint64_t end = Now();
  const Part& part = parts_[stretch.part];
  if (part.is_measured) __atomic_fetch_add(&busy_nanoseconds_[stretch.part], end - stretch.start, __ATOMIC_RELAXED);
  if (run_.profiler) run_.profiler->record(run_.profiler, part.task.command, lane, stretch.start, end);
}

void Stage::Learn(const Part& part, float nanoseconds, bool was_shared) {
  const Cost& before = part.cost;
  const bool is_inflated = was_shared && before.samples > 0 && before.nanoseconds < kShortNanoseconds &&
                           nanoseconds < kSharingInflation * before.nanoseconds;
  if (is_inflated) nanoseconds = std::min(nanoseconds, before.nanoseconds);
  // A leap may only mean that the thread lost its processor. It counts for now, and is measured again.
  const bool has_leapt = before.samples > 0 && nanoseconds > kSharingInflation * before.nanoseconds;
  const uint32_t samples = has_leapt ? 1 : std::min(before.samples + 1, Cost::kSettledSamples);
  KernelsOf(*part.task.command).costs->Record(part.shape, {nanoseconds, samples});
}

}  // namespace rt::cpu
