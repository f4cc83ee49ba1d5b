#include "scheduler.h"

#include <cinttypes>

namespace rt::hal {

void Scheduler::Shutdown() {
  Lock lock(mutex_);
  notify_ = nullptr;
  __atomic_store_n(shutdown_flag_.get(), 1, __ATOMIC_RELAXED);
  while (!waiting_.empty())
    Abandon(waiting_.front(), rt::Fail(RT_CANCELLED, "the thread that queued this work has ended"));
  RetireAbandoned(lock);
}

std::shared_ptr<Queue> Scheduler::OpenQueue(bool works_alone) {
  auto queue = std::make_shared<Queue>();
  Lock lock(mutex_);
  queue->serial = next_serial_++;
  queue->works_alone = works_alone;
  if (works_alone) working_alone_.push_back(queue);
  return queue;
}

void Scheduler::CloseQueue(Queue& queue) {
  Lock lock(mutex_);
  queue.is_closed = true;
  queue.wake.notify_all();
  std::erase_if(working_alone_, [&](const auto& each) { return each.get() == &queue; });
}

void Scheduler::Signal(const Timepoint& timepoint) {
  Lock lock(mutex_);
  Advance(*timepoint.timeline, timepoint.value);
}

void Scheduler::Fail(Timeline& timeline, Status failure) {
  Lock lock(mutex_);
  FailTimeline(timeline, failure);
  RetireAbandoned(lock);
}

void Scheduler::DropHandle(Timeline& timeline) {
  Lock lock(mutex_);
  DropSignaler(timeline);
  RetireAbandoned(lock);
}

Status Scheduler::Query(Timeline& timeline, bool watch, uint64_t* value) {
  Lock lock(mutex_);
  timeline.is_watched |= watch;
  *value = timeline.value;
  return timeline.failure;
}

void Scheduler::Cancel(const Cancellation& cancellation) {
  Lock lock(mutex_);
  __atomic_store_n(cancellation.flag.get(), 1, __ATOMIC_RELAXED);
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    Operation* operation = *next++;
    if (operation->cancelled != cancellation.flag) continue;
    Abandon(operation, rt::Fail(RT_CANCELLED, "the call that queued this work was stopped"));
  }
  RetireAbandoned(lock);
}

Status Scheduler::Submit(std::unique_ptr<Operation> submitted, size_t* backlog) {
  Lock lock(mutex_);
  std::shared_ptr<Queue> queue = submitted->queue;
  if (Status failure = EnsureThread(queue)) {
    lock.unlock();
    return failure;
  }
  Operation* operation = submitted.release();
  for (Timepoint& signal : operation->signals) signal.timeline->signalers++;
  operation->place_among_waiting = waiting_.insert(waiting_.end(), operation);
  Status failure;
  for (Wait& wait : operation->waits) {
    Timeline& timeline = *wait.timeline;
    if (wait.HasFailed() && !failure) failure = timeline.failure;
    if (wait.IsReached() || (timeline.promised_by == queue->serial && timeline.promised_value >= wait.value)) continue;
    wait.operation = operation;
    wait.entry = timeline.waits.emplace(wait.value, &wait);
    operation->unmet_waits++;
  }
  if (failure) {
    Abandon(operation, std::move(failure));
    RetireAbandoned(lock);
  } else if (operation->unmet_waits == 0) {
    waiting_.erase(operation->place_among_waiting);
    active_++;
    queue->ready.push_back(operation);
    if (queue->works_alone && queue->ready.size() == 1 && !queue->is_issuing) IssueNext(*queue, lock, false);
    bool needs_thread = !queue->ready.empty() || (!queue->in_flight.empty() && (queue->is_asleep || is_expecting_));
    if (needs_thread) queue->wake.notify_all();
  }
  *backlog = active_ + waiting_.size();
  return nullptr;
}

bool Scheduler::Expect(bool is_expecting) {
  Lock lock(mutex_);
  is_expecting_ = is_expecting;
  if (is_expecting) WakeFinishers();
  return is_expecting && (active_ > 0 || is_notified_);
}

void Scheduler::AcknowledgeNotification() {
  Lock lock(mutex_);
  is_notified_ = false;
}

void Scheduler::Advance(Timeline& timeline, uint64_t value) {
  if (timeline.failure || value <= timeline.value) return;
  timeline.value = value;
  while (!timeline.waits.empty() && timeline.waits.begin()->first <= value) Satisfy(*timeline.waits.begin()->second);
  Changed(timeline);
}

void Scheduler::FailTimeline(Timeline& timeline, const Status& failure) {
  if (timeline.failure) return;
  timeline.failure = failure;
  while (!timeline.waits.empty()) Abandon(timeline.waits.begin()->second->operation, failure);
  Changed(timeline);
}

void Scheduler::DropSignaler(Timeline& timeline) {
  if (--timeline.signalers > 0 || timeline.waits.empty()) return;
  FailTimeline(timeline, rt::Fail(RT_ABORTED,
                                  "a semaphore was released at %" PRIu64 ", while work waited for it to reach %" PRIu64,
                                  timeline.value, timeline.waits.begin()->first));
}

void Scheduler::Changed(Timeline& timeline) {
  if (std::exchange(timeline.is_watched, false)) Notify();
}

void Scheduler::Promise(const Operation& operation) {
  for (const auto& [timeline, value] : operation.signals) {
    if (value <= timeline->promised_value) continue;
    timeline->promised_value = value;
    timeline->promised_by = operation.queue->serial;
    for (auto next = timeline->waits.begin(); next != timeline->waits.end() && next->first <= value;) {
      Wait& wait = *(next++)->second;
      if (wait.operation->queue == operation.queue) Satisfy(wait);
    }
  }
}

void Scheduler::Satisfy(Wait& wait) {
  Operation* operation = std::exchange(wait.operation, nullptr);
  wait.timeline->waits.erase(wait.entry);
  if (--operation->unmet_waits > 0) return;
  waiting_.erase(operation->place_among_waiting);
  active_++;
  operation->queue->ready.push_back(operation);
  operation->queue->wake.notify_all();
}

void Scheduler::Abandon(Operation* operation, Status failure) {
  for (Wait& wait : operation->waits) {
    if (std::exchange(wait.operation, nullptr)) wait.timeline->waits.erase(wait.entry);
  }
  waiting_.erase(operation->place_among_waiting);
  active_++;
  operation->failure = std::move(failure);
  abandoned_.push_back(operation);
}

// The work was released before, so that whoever sees a signal also sees its memory free.
void Scheduler::Retire(Operation* retired) {
  std::unique_ptr<Operation> operation(retired);
  // It may have been issued on a promise that was then broken. That cause came first.
  for (const Wait& wait : operation->waits) {
    if (!wait.HasFailed()) continue;
    operation->failure = wait.timeline->failure;
    break;
  }
  for (const auto& [timeline, value] : operation->signals) {
    if (operation->failure) {
      FailTimeline(*timeline, operation->failure);
    } else {
      Advance(*timeline, value);
    }
    DropSignaler(*timeline);
  }
  active_--;
  bool has_room = watched_backlog_ && active_ + waiting_.size() <= watched_backlog_;
  if (has_room) watched_backlog_ = 0;
  if (has_room || (active_ == 0 && is_expecting_)) Notify();
  if (is_blocked_) progress_.notify_one();
}

// A loop, because a failure may run down a chain of any length.
void Scheduler::RetireAbandoned(Lock& lock) {
  while (!abandoned_.empty()) {
    Operation* operation = abandoned_.front();
    abandoned_.pop_front();
    lock.unlock();
    operation->work.Release();
    lock.lock();
    Retire(operation);
  }
}

void Scheduler::Notify() {
  if (notify_ && !std::exchange(is_notified_, true)) notify_();
}

}  // namespace rt::hal
