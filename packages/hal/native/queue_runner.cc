#include <algorithm>

#include "platform.h"
#include "scheduler.h"

namespace rt::hal {
namespace {

using std::chrono::nanoseconds;

// Work that takes longer than this leaves the event loop's thread.
constexpr uint64_t kQuick = 500'000;
// How long a GPU's thread leaves issued work to a waiter, who would learn of its end sooner than through a wake-up.
constexpr uint64_t kNap = 1'000'000;
constexpr int kNapsBeforeSleep = 20;
constexpr uint64_t kFinishSlice = 200'000;
constexpr uint64_t kSharedFinishSlice = 5'000;
// Deallocations take effect as they finish, so this bounds the memory that work issued ahead can hold.
constexpr size_t kMostInFlight = 256;

bool HasFailedWait(const Operation& operation) {
  return std::ranges::any_of(operation.waits, [](const Wait& wait) { return wait.HasFailed(); });
}

}  // namespace

Status Scheduler::TryRun(Queue& queue, Work& work, bool may_block, bool* has_run) {
  Lock lock(mutex_);
  *has_run = false;
  if (queue.works_alone || queue.is_issuing || !queue.ready.empty()) return nullptr;
  queue.is_issuing = true;
  lock.unlock();
  Status status = work.Prepare();
  *has_run = status || may_block || work.IsQuick(kQuick);
  if (*has_run && !status) status = work.Issue();
  lock.lock();
  queue.is_issuing = false;
  if (!queue.ready.empty()) queue.wake.notify_all();
  return status;
}

Status Scheduler::EnsureThread(const std::shared_ptr<Queue>& queue) {
  if (queue->has_thread) return nullptr;
  RT_TRY(StartThread("rt-queue", [self = shared_from_this(), queue] { self->Serve(*queue); }));
  queue->has_thread = true;
  return nullptr;
}

// Each operation holds its device, so a closed queue is an empty one.
void Scheduler::Serve(Queue& queue) {
  Lock lock(mutex_);
  for (int naps = 0; !queue.is_closed;) {
    if (!queue.ready.empty() && !queue.is_issuing) {
      IssueNext(queue, lock, true);
    } else if (!queue.in_flight.empty() && !queue.is_finishing && !is_blocked_) {
      FinishOldest(queue, lock, kFinishSlice);
    } else if (queue.works_alone && (!queue.in_flight.empty() || naps++ < kNapsBeforeSleep)) {
      queue.wake.wait_for(lock, nanoseconds(kNap));
    } else {
      queue.is_asleep = true;
      queue.wake.wait(lock);
      queue.is_asleep = false;
      naps = 0;
    }
  }
}

// Without `may_block`, an operation that would have to wait stays where it is.
void Scheduler::IssueNext(Queue& queue, Lock& lock, bool may_block) {
  if (queue.in_flight.size() >= kMostInFlight) {
    if (may_block) Drain(queue, lock);
    return;
  }
  Operation* operation = queue.ready.front();
  Work& work = operation->work;
  queue.is_issuing = true;
  bool should_run = !HasFailedWait(*operation);
  bool is_alone = queue.in_flight.empty();
  lock.unlock();
  Status status = should_run ? work.Prepare() : nullptr;
  // Earlier work may be about to free the memory that was lacking.
  bool should_retry = status && status->code == RT_RESOURCE_EXHAUSTED && !is_alone;
  if (should_run && (should_retry || (!status && work.needs_host()))) {
    lock.lock();
    if (!may_block) {
      queue.is_issuing = false;
      return;
    }
    Drain(queue, lock);
    should_run = !HasFailedWait(*operation);
    lock.unlock();
    if (should_retry) status = work.Prepare();
  }
  if (should_run && !status) status = work.Issue();
  bool is_in_flight = should_run && !status && queue.works_alone;
  if (!is_in_flight) work.Release();
  lock.lock();
  queue.ready.pop_front();
  queue.is_issuing = false;
  if (is_in_flight) {
    queue.in_flight.push_back(operation);
    Promise(*operation);
    if (is_blocked_) progress_.notify_one();
  } else {
    operation->failure = std::move(status);
    Retire(operation);
    RetireAbandoned(lock);
  }
}

void Scheduler::FinishOldest(Queue& queue, Lock& lock, uint64_t patience) {
  Operation* operation = queue.in_flight.front();
  queue.is_finishing = true;
  lock.unlock();
  bool ended = false;
  Status status = operation->work.Finish(patience, &ended);
  if (ended) operation->work.Release();
  lock.lock();
  queue.is_finishing = false;
  if (ended) {
    queue.in_flight.pop_front();
    operation->failure = std::move(status);
    Retire(operation);
    RetireAbandoned(lock);
  } else if (is_blocked_) {
    progress_.notify_one();
  }
  if (queue.is_draining) queue.wake.notify_all();
}

void Scheduler::Drain(Queue& queue, Lock& lock) {
  queue.is_draining = true;
  while (!queue.in_flight.empty()) {
    if (queue.is_finishing) {
      queue.wake.wait(lock);
    } else {
      FinishOldest(queue, lock, kFinishSlice);
    }
  }
  queue.is_draining = false;
}

void Scheduler::WakeFinishers() {
  for (const auto& queue : working_alone_) {
    if (!queue->in_flight.empty()) queue->wake.notify_all();
  }
}

// The waiter asks the GPUs itself, each in turn.
template <typename IsSettled>
WaitOutcome Scheduler::BlockUntil(IsSettled is_settled, uint64_t deadline) {
  Lock lock(mutex_);
  is_blocked_ = true;
  WaitOutcome outcome = WaitOutcome::kSettled;
  for (size_t turn = 0; !is_settled(); turn++) {
    uint64_t now = deadline ? Now() : 0;
    if (deadline ? now >= deadline : active_ == 0) {
      outcome = deadline ? WaitOutcome::kTimedOut : WaitOutcome::kStuck;
      break;
    }
    std::shared_ptr<Queue> chosen;
    size_t busy_queues = 0;
    for (size_t index = 0; index < working_alone_.size(); index++) {
      const auto& queue = working_alone_[(turn + index) % working_alone_.size()];
      busy_queues += !queue->in_flight.empty() || !queue->ready.empty();
      if (!chosen && !queue->in_flight.empty() && !queue->is_finishing) chosen = queue;
    }
    if (chosen) {
      FinishOldest(*chosen, lock, busy_queues > 1 ? kSharedFinishSlice : kFinishSlice);
    } else if (deadline) {
      progress_.wait_for(lock, nanoseconds(deadline - now));
    } else {
      progress_.wait(lock);
    }
  }
  is_blocked_ = false;
  return outcome;
}

WaitOutcome Scheduler::WaitFor(std::span<const Timepoint> timepoints, uint64_t deadline) {
  auto is_settled = [&] {
    while (!timepoints.empty() && timepoints.back().IsReached()) timepoints = timepoints.first(timepoints.size() - 1);
    return timepoints.empty() || std::ranges::any_of(timepoints, &Timepoint::HasFailed);
  };
  return BlockUntil(is_settled, deadline);
}

WaitOutcome Scheduler::WaitForRoom(size_t backlog, uint64_t deadline) {
  auto has_room = [&] {
    watched_backlog_ = active_ == 0 || active_ + waiting_.size() <= backlog ? 0 : backlog;
    return watched_backlog_ == 0;
  };
  return BlockUntil(has_room, deadline);
}

}  // namespace rt::hal
