#include <algorithm>

#include "platform.h"
#include "scheduler.h"

namespace rt::hal {
namespace {

using std::chrono::nanoseconds;

// How long a GPU's thread leaves issued work to a waiter, who would learn of its end sooner than through a wake-up.
constexpr uint64_t kNap = 1'000'000;
constexpr int kNapsBeforeSleep = 20;
constexpr uint64_t kFinishSlice = 200'000;
constexpr uint64_t kSharedFinishSlice = 5'000;
// Deallocations take effect as they finish, so this bounds the memory that work issued ahead can hold.
constexpr size_t kMaxInFlight = 256;

bool HasFailedWait(const Operation& operation) {
  return std::ranges::any_of(operation.waits, [](const Wait& wait) { return wait.HasFailed(); });
}

// Calls `step` without the lock.
template <typename Step>
Status Unlocked(std::unique_lock<std::mutex>& lock, Step step) {
  lock.unlock();
  Status status = step();
  lock.lock();
  return status;
}

}  // namespace

Status Scheduler::TryRun(Queue& queue, Work& work, bool* has_run) {
  Lock lock(mutex_);
  *has_run = false;
  if (queue.is_asynchronous || queue.is_issuing || !queue.ready.empty()) return nullptr;
  queue.is_issuing = true;
  Status status = Unlocked(lock, [&] {
    Status refusal = work.Prepare();
    *has_run = refusal || work.FitsInSpareTime();
    return *has_run && !refusal ? work.Issue() : refusal;
  });
  queue.is_issuing = false;
  if (!queue.ready.empty()) queue.wake.notify_all();
  return status;
}

bool Scheduler::IsBusy(Queue& queue) {
  Lock lock(mutex_);
  return queue.is_issuing || !queue.ready.empty() || !queue.in_flight.empty() || queue.reserved_lane != kUrgentLane;
}

void Scheduler::EndTurn(Queue& queue, uint32_t lane) {
  Lock lock(mutex_);
  if (queue.reserved_lane != lane) return;
  queue.ready.ContinueAt(lane);
  Unreserve(queue);
}

void Scheduler::Unreserve(Queue& queue) {
  queue.reserved_lane = kUrgentLane;
  reserved_.erase(&queue);
  queue.wake.notify_all();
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
    if (!queue.is_issuing && !queue.ready.empty() && queue.in_flight.size() >= kMaxInFlight) {
      Drain(queue, lock);
    } else if (Operation* next = NextToIssue(queue)) {
      Issue(next, lock, false);
    } else if (!queue.in_flight.empty() && !queue.is_finishing && !is_blocked_) {
      FinishOldest(queue, lock, kFinishSlice);
    } else if (queue.is_asynchronous && (!queue.in_flight.empty() || naps++ < kNapsBeforeSleep)) {
      queue.wake.wait_for(lock, nanoseconds(kNap));
    } else {
      queue.is_asleep = true;
      queue.wake.wait(lock);
      queue.is_asleep = false;
      naps = 0;
    }
  }
}

Operation* Scheduler::NextToIssue(const Queue& queue) const {
  if (queue.is_issuing || queue.in_flight.size() >= kMaxInFlight) return nullptr;
  // While JavaScript is blocked, a call that needs the event loop cannot use its reservation.
  bool is_usable = !is_blocked_ || queue.is_reserved_by_blocking_call;
  return queue.ready.Next(is_usable ? queue.reserved_lane : kUrgentLane);
}

void Scheduler::Take(Operation* operation) {
  Queue& queue = *operation->queue;
  queue.ready.Remove(operation->lane, operation->place);
  operation->stage = Operation::Stage::kTaken;
  WorkKind kind = operation->work.kind();
  if (kind == WorkKind::kTurn && !is_shut_down_) {
    queue.reserved_lane = operation->lane;
    queue.is_reserved_by_blocking_call = operation->is_from_blocking_call;
    reserved_.insert(&queue);
  } else if (kind == WorkKind::kExecute) {
    // An allocation takes no time, so only this ends a lane's turn.
    queue.ready.ContinueAt(operation->lane + 1);
    if (queue.reserved_lane == operation->lane) Unreserve(queue);
  }
}

// The thread that submitted an operation leaves it to the queue's where it would have to wait, or has no time for it.
void Scheduler::Issue(Operation* operation, Lock& lock, bool is_submitter) {
  Queue& queue = *operation->queue;
  Work& work = operation->work;
  Take(operation);
  queue.is_issuing = true;
  bool is_alone = queue.in_flight.empty();
  bool has_time = true;
  Status status;
  if (!HasFailedWait(*operation)) {
    status = Unlocked(lock, [&] {
      Status refusal = work.Prepare();
      has_time = !is_submitter || refusal || work.FitsInSpareTime();
      return refusal;
    });
  }
  // Earlier work may be about to free the memory that was lacking.
  bool should_retry = status && status->code == RT_RESOURCE_EXHAUSTED && !is_alone;
  bool must_drain = should_retry || (!status && work.needs_host());
  if (is_submitter && (must_drain || !has_time)) {
    operation->stage = Operation::Stage::kReady;
    operation->place = queue.ready.PutBack(operation->lane, operation);
    queue.is_issuing = false;
    return;
  }
  if (must_drain) Drain(queue, lock);
  bool should_run = !HasFailedWait(*operation);
  bool is_in_flight = false;
  status = Unlocked(lock, [&] {
    Status outcome = should_retry ? work.Prepare() : status;
    if (should_run && !outcome) outcome = work.Issue();
    is_in_flight = should_run && !outcome && queue.is_asynchronous;
    if (!is_in_flight) work.Release();
    return outcome;
  });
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
  bool ended = false;
  Status status = Unlocked(lock, [&] {
    Status outcome = operation->work.Finish(patience, &ended);
    if (ended) operation->work.Release();
    return outcome;
  });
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
  for (const auto& queue : asynchronous_queues_) {
    if (!queue->in_flight.empty()) queue->wake.notify_all();
  }
}

// The waiter asks the GPUs itself, each in turn.
template <typename IsSettled>
WaitOutcome Scheduler::BlockUntil(IsSettled is_settled, uint64_t deadline) {
  Lock lock(mutex_);
  is_blocked_ = true;
  for (Queue* queue : reserved_) queue->wake.notify_all();
  WaitOutcome outcome = WaitOutcome::kSettled;
  for (size_t turn = 0; !is_settled(); turn++) {
    uint64_t now = deadline ? Now() : 0;
    if (deadline ? now >= deadline : active_ == 0) {
      outcome = deadline ? WaitOutcome::kTimedOut : WaitOutcome::kStuck;
      break;
    }
    std::shared_ptr<Queue> chosen;
    size_t busy_queues = 0;
    for (size_t index = 0; index < asynchronous_queues_.size(); index++) {
      const auto& queue = asynchronous_queues_[(turn + index) % asynchronous_queues_.size()];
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
  uint64_t failures_seen = UINT64_MAX;
  auto is_settled = [&] {
    while (!timepoints.empty() && timepoints.back().IsReached()) timepoints = timepoints.first(timepoints.size() - 1);
    if (timepoints.empty()) return true;
    bool has_news = std::exchange(failures_seen, failed_timelines_) != failed_timelines_;
    return has_news && std::ranges::any_of(timepoints, &Timepoint::HasFailed);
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
