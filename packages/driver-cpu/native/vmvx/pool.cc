#include "pool.h"

#include <algorithm>
#include <thread>

#include "rt/interruption.h"

namespace rt::vmvx {
namespace {

using namespace std::chrono_literals;

// Node cannot stop a worker that waits in native code, so longer waits are left to its event loop.
constexpr auto kLinger = 2ms;
constexpr auto kCancellationPeriod = 5ms;
// About what starting a worker costs, in nanoseconds like the next.
constexpr uint64_t kWorthAWorker = 50'000'000;
// The thread that starts a worker may be blocked in a synchronous call, and so never hear that the start failed.
constexpr uint64_t kLongestStart = 60'000'000'000;
// Workgroups are numbered by JavaScript numbers.
constexpr double kMaxWorkgroups = 0x1p53;

bool IsOpen(const Job& job) { return !job.stopped && job.next < job.total && job.worker_count < job.max_workers; }

void Stop(Job& job, Status failure) {
  if (!failure || job.failure) return;
  job.failure = std::move(failure);
  job.stopped = true;
}

}  // namespace

Status Pool::Run(Job& job, const rt_run& run) {
  const auto count = job.workgroup_count;
  if (1.0 * count[0] * count[1] * count[2] >= kMaxWorkgroups) {
    return Fail(RT_OUT_OF_RANGE, "%u x %u x %u workgroups are more than vmvx can number", count[0], count[1], count[2]);
  }
  job.total = uint64_t{count[0]} * count[1] * count[2];
  if (job.total == 0) return nullptr;

  std::unique_lock lock(mutex_);
  job.queued_at = Now();
  jobs_.push_back(&job);
  const uint64_t wanted = std::min<uint64_t>(job.total, job.max_workers);
  const uint64_t at_hand = jobs_.size() == 1 ? lingering_ : 0;
  if (wanted > at_hand) WakeSleepers(wanted - at_hand);
  job_queued_.notify_all();

  const auto has_ended = [&] { return job.worker_count == 0 && (job.stopped || job.next >= job.total); };
  while (!has_ended()) {
    Stop(job, WhyStop(run));
    job_left_.wait_for(lock, kCancellationPeriod, has_ended);
  }
  std::erase(jobs_, &job);
  return std::move(job.failure);
}

Status Pool::WhyStop(const rt_run& run) const {
  RT_TRY(CheckInterruption(run));
  if (!members_.empty() || (starting_ && Now() - started_at_ < kLongestStart)) return nullptr;
  const char* reason = starting_ ? "it did not start in time" : "it has ended";
  return Fail(RT_UNAVAILABLE, "vmvx kernels need a worker thread, but %s",
              start_failure_.empty() ? reason : start_failure_.c_str());
}

void Pool::WakeSleepers(uint64_t count) {
  for (Member* member : members_) {
    if (count == 0) return;
    if (!std::exchange(member->asleep, false)) continue;
    member->wake();
    count--;
  }
}

uint32_t Pool::AddProgram() {
  std::lock_guard lock(mutex_);
  programs_.insert(++last_program_);
  return last_program_;
}

void Pool::RemoveProgram(uint32_t id) {
  std::lock_guard lock(mutex_);
  programs_.erase(id);
  // Workers drop what they made from it before they sleep again.
  WakeSleepers(members_.size());
}

bool Pool::HasProgram(uint32_t id) {
  std::lock_guard lock(mutex_);
  return programs_.contains(id);
}

void Pool::ExpectMember() {
  std::lock_guard lock(mutex_);
  starting_ = true;
  started_at_ = Now();
  start_failure_.clear();
}

bool Pool::ReserveMember() {
  static const size_t max_members = std::max(2u, std::thread::hardware_concurrency());
  std::lock_guard lock(mutex_);
  if (starting_ || !start_failure_.empty() || members_.size() >= max_members) return false;
  if (std::ranges::any_of(members_, [](const Member* member) { return member->job == nullptr; })) return false;
  const Job* job = FindOpenJob();
  if (!job || Now() - job->queued_at < kWorthAWorker) return false;
  starting_ = true;
  started_at_ = Now();
  return true;
}

void Pool::AbandonStart(std::string reason) {
  std::lock_guard lock(mutex_);
  starting_ = false;
  start_failure_ = std::move(reason);
}

void Pool::Join(Member& member) {
  std::lock_guard lock(mutex_);
  starting_ = false;
  members_.push_back(&member);
}

void Pool::Remove(Member& member) {
  std::lock_guard lock(mutex_);
  std::erase(members_, &member);
  if (member.job) LeaveLocked(member, Fail(RT_ABORTED, "the worker thread that ran this vmvx kernel has ended"));
  if (FindOpenJob()) WakeSleepers(members_.size());
}

Job* Pool::FindOpenJob() const {
  const auto found = std::ranges::find_if(jobs_, [](const Job* job) { return IsOpen(*job); });
  return found == jobs_.end() ? nullptr : *found;
}

Job* Pool::Take(Member& member) {
  std::unique_lock lock(mutex_);
  lingering_++;
  job_queued_.wait_for(lock, kLinger, [&] { return (member.job = FindOpenJob()) != nullptr; });
  lingering_--;
  if (member.job) member.job->worker_count++;
  member.asleep = member.job == nullptr;
  return member.job;
}

void Pool::Leave(Member& member, Status failure) {
  std::lock_guard lock(mutex_);
  LeaveLocked(member, std::move(failure));
}

void Pool::LeaveLocked(Member& member, Status failure) {
  Job& job = *std::exchange(member.job, nullptr);
  Stop(job, std::move(failure));
  if (--job.worker_count == 0) job_left_.notify_all();
}

}  // namespace rt::vmvx
