#include "scheduler.h"

#include <cinttypes>

#include "rt/interruption.h"

namespace rt::hal {
namespace {

uint32_t LaneOf(const Operation& operation) {
  WorkKind kind = operation.work.kind();
  if (kind == WorkKind::kBarrier || kind == WorkKind::kDealloca) return kUrgentLane;
  return operation.work.has_collectives() ? kCommonLane : operation.owner;
}

}  // namespace

void Scheduler::Shutdown() {
  Lock lock(mutex_);
  notify_ = nullptr;
  __atomic_store_n(&is_shut_down_, 1, __ATOMIC_RELAXED);
  while (!reserved_.empty()) Unreserve(**reserved_.begin());
  while (!waiting_.empty())
    Abandon(waiting_.front(), rt::Fail(RT_CANCELLED, "the thread that queued this work has ended"));
  RetireAbandoned(lock);
}

std::shared_ptr<Queue> Scheduler::OpenQueue(bool is_asynchronous) {
  auto queue = std::make_shared<Queue>();
  Lock lock(mutex_);
  queue->serial = next_serial_++;
  queue->is_asynchronous = is_asynchronous;
  if (is_asynchronous) asynchronous_queues_.push_back(queue);
  return queue;
}

void Scheduler::CloseQueue(Queue& queue) {
  Lock lock(mutex_);
  queue.is_closed = true;
  Unreserve(queue);
  std::erase_if(asynchronous_queues_, [&](const auto& each) { return each.get() == &queue; });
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

Status Scheduler::Query(Timeline& timeline, uint64_t* value) {
  Lock lock(mutex_);
  *value = timeline.value;
  return timeline.failure;
}

void Scheduler::Watch(const Timepoint& timepoint, uint64_t ticket) {
  Lock lock(mutex_);
  Timeline& timeline = *timepoint.timeline;
  timeline.watches.emplace(timepoint.value, ticket);
  ReportWatches(timeline, timeline.failure ? UINT64_MAX : timeline.value);
}

void Scheduler::Unwatch(const Timepoint& timepoint, uint64_t ticket) {
  Lock lock(mutex_);
  timepoint.timeline->watches.erase({timepoint.value, ticket});
}

size_t Scheduler::TakeDue(std::span<double> tickets) {
  Lock lock(mutex_);
  size_t count = std::min(tickets.size(), due_tickets_.size());
  std::copy_n(due_tickets_.begin(), count, tickets.begin());
  due_tickets_.erase(due_tickets_.begin(), due_tickets_.begin() + count);
  return count;
}

void Scheduler::Cancel(CallWork& call) {
  Lock lock(mutex_);
  __atomic_store_n(&call.is_cancelled, 1, __ATOMIC_RELAXED);
  for (Operation* operation : call.operations) {
    if (operation->stage != Operation::Stage::kTaken) Abandon(operation, Cancelled());
  }
  RetireAbandoned(lock);
}

Status Scheduler::Submit(std::unique_ptr<Operation> submitted, Backlog* backlog) {
  Lock lock(mutex_);
  std::shared_ptr<Queue> queue = submitted->queue;
  if (Status failure = EnsureThread(queue)) {
    lock.unlock();
    return failure;
  }
  Operation* operation = submitted.release();
  for (Timepoint& signal : operation->signals) signal.timeline->signalers++;
  operation->place = waiting_.insert(waiting_.end(), operation);
  operation->lane = LaneOf(*operation);
  if (CallWork* call = operation->call.get()) {
    operation->place_in_call = call->operations.insert(call->operations.end(), operation);
  }
  backlog->own = ++backlog_by_owner_[operation->owner];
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
    bool is_first = queue->ready.empty() && !queue->is_issuing;
    MakeReady(operation);
    if (queue->is_asynchronous && is_first && NextToIssue(*queue)) Issue(operation, lock, true);
    bool needs_thread = !queue->ready.empty() || (!queue->in_flight.empty() && (queue->is_asleep || is_expecting_));
    if (needs_thread) queue->wake.notify_all();
  }
  backlog->all = active_ + waiting_.size();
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
  ReportWatches(timeline, value);
}

void Scheduler::FailTimeline(Timeline& timeline, const Status& failure) {
  if (timeline.failure) return;
  timeline.failure = failure;
  while (!timeline.waits.empty()) Abandon(timeline.waits.begin()->second->operation, failure);
  failed_timelines_++;
  ReportWatches(timeline, UINT64_MAX);
}

void Scheduler::DropSignaler(Timeline& timeline) {
  if (--timeline.signalers > 0 || timeline.waits.empty()) return;
  FailTimeline(timeline, rt::Fail(RT_ABORTED,
                                  "a semaphore was released at %" PRIu64 ", while work waited for it to reach %" PRIu64,
                                  timeline.value, timeline.waits.begin()->first));
}

void Scheduler::ReportWatches(Timeline& timeline, uint64_t up_to_value) {
  auto& watches = timeline.watches;
  while (!watches.empty() && watches.begin()->first <= up_to_value) {
    due_tickets_.push_back(watches.extract(watches.begin()).value().second);
    Notify();
  }
}

void Scheduler::MakeReady(Operation* operation) {
  waiting_.erase(operation->place);
  active_++;
  operation->stage = Operation::Stage::kReady;
  operation->place = operation->queue->ready.Add(operation->lane, operation);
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
  MakeReady(operation);
  operation->queue->wake.notify_all();
}

void Scheduler::Abandon(Operation* operation, Status failure) {
  for (Wait& wait : operation->waits) {
    if (std::exchange(wait.operation, nullptr)) wait.timeline->waits.erase(wait.entry);
  }
  if (std::exchange(operation->stage, Operation::Stage::kTaken) == Operation::Stage::kReady) {
    operation->queue->ready.Remove(operation->lane, operation->place);
  } else {
    waiting_.erase(operation->place);
    active_++;
  }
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
  if (operation->call) operation->call->operations.erase(operation->place_in_call);
  if (--backlog_by_owner_[operation->owner] == 0) backlog_by_owner_.erase(operation->owner);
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
