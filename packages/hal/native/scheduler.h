// Orders queue operations by their semaphores. There is one for each Node environment, and one lock guards all of its
// state, that of timelines and queues too. Drivers are called, and references dropped, only outside the lock.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>

#include "work.h"

namespace rt::hal {

struct Operation;
struct Wait;

// The state of a semaphore.
struct Timeline {
  uint64_t value = 0;
  Status failure;
  // The handle, and the operations that will signal it. With none left, what waits for it fails instead of hanging.
  uint32_t signalers = 1;
  // A value that work already issued on this queue will signal. Later work on that queue need not wait for it.
  uint64_t promised_value = 0;
  uint32_t promised_by = 0;
  bool is_watched = false;
  std::multimap<uint64_t, Wait*> waits;
};

struct Timepoint {
  std::shared_ptr<Timeline> timeline;
  uint64_t value;

  bool IsReached() const { return timeline->value >= value; }
  bool HasFailed() const { return !IsReached() && timeline->failure; }
};

struct Wait : Timepoint {
  Operation* operation = nullptr;  // set while it is in the timeline's list
  std::multimap<uint64_t, Wait*>::iterator entry{};
};

// Stops the work of one call.
struct Cancellation : Object {
  static constexpr uint32_t kKind = kCancellationKind;
  std::shared_ptr<uint32_t> flag = std::make_shared<uint32_t>(0);
};

struct Operation {
  Work work;
  std::shared_ptr<Queue> queue;
  std::shared_ptr<uint32_t> cancelled;
  std::vector<Wait> waits;
  std::vector<Timepoint> signals;
  size_t unmet_waits = 0;
  std::list<Operation*>::iterator place_among_waiting;
  Status failure;
};

// The operations of one device that wait no longer, and the thread that runs them.
struct Queue {
  uint32_t serial = 0;
  bool works_alone = false;
  std::deque<Operation*> ready;
  // Issued to a device that works on its own, oldest first.
  std::deque<Operation*> in_flight;
  bool is_issuing = false;
  bool is_finishing = false;
  bool is_draining = false;
  bool has_thread = false;
  // The thread will not look at `in_flight` unless it is woken.
  bool is_asleep = false;
  bool is_closed = false;
  std::condition_variable wake;
};

enum class WaitOutcome { kSettled, kTimedOut, kStuck };

// Times are nanoseconds on the clock of `Now`, and a deadline of 0 is none.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  // `notify` asks for a call on the event loop. It runs under the lock, on any thread, until `Shutdown`.
  explicit Scheduler(std::function<void()> notify) : notify_(std::move(notify)) {}
  // Cancels everything, for an environment that is ending.
  void Shutdown();

  std::shared_ptr<Queue> OpenQueue(bool works_alone);
  void CloseQueue(Queue& queue);

  void Signal(const Timepoint& timepoint);
  void Fail(Timeline& timeline, Status failure);
  void DropHandle(Timeline& timeline);
  // With `watch`, its next change notifies.
  Status Query(Timeline& timeline, bool watch, uint64_t* value);
  void Cancel(const Cancellation& cancellation);
  // The flag of work that has no cancellation of its own.
  const std::shared_ptr<uint32_t>& shutdown_flag() const { return shutdown_flag_; }

  // Runs work that waits for nothing on this thread, unless the device is busy or it might take too long.
  Status TryRun(Queue& queue, Work& work, bool may_block, bool* has_run);
  Status Submit(std::unique_ptr<Operation> operation, size_t* backlog);

  WaitOutcome WaitFor(std::span<const Timepoint> timepoints, uint64_t deadline);
  WaitOutcome WaitForRoom(size_t backlog, uint64_t deadline);
  // Says whether JavaScript waits for something. Returns whether a notification is then still to come.
  bool Expect(bool is_expecting);
  void AcknowledgeNotification();

 private:
  using Lock = std::unique_lock<std::mutex>;

  // In scheduler.cc: how operations become ready, fail and retire.
  void Advance(Timeline& timeline, uint64_t value);
  void FailTimeline(Timeline& timeline, const Status& failure);
  void DropSignaler(Timeline& timeline);
  void Changed(Timeline& timeline);
  void Promise(const Operation& operation);
  void Satisfy(Wait& wait);
  void Abandon(Operation* operation, Status failure);
  void Retire(Operation* operation);
  void RetireAbandoned(Lock& lock);
  void Notify();

  // In queue_runner.cc: which thread runs them, and how threads wait.
  Status EnsureThread(const std::shared_ptr<Queue>& queue);
  void Serve(Queue& queue);
  void IssueNext(Queue& queue, Lock& lock, bool may_block);
  void FinishOldest(Queue& queue, Lock& lock, uint64_t nanoseconds);
  void Drain(Queue& queue, Lock& lock);
  void WakeFinishers();
  template <typename IsSettled>
  WaitOutcome BlockUntil(IsSettled is_settled, uint64_t deadline);

  std::mutex mutex_;
  std::condition_variable progress_;
  std::function<void()> notify_;
  const std::shared_ptr<uint32_t> shutdown_flag_ = std::make_shared<uint32_t>(0);
  uint32_t next_serial_ = 0;
  std::vector<std::shared_ptr<Queue>> working_alone_;
  std::list<Operation*> waiting_;
  // Failed before they ran, and still to be retired.
  std::deque<Operation*> abandoned_;
  // Operations that will end with no help from JavaScript: all but those in `waiting_`.
  size_t active_ = 0;
  // The backlog at which a program that was held back is to be notified, or 0.
  size_t watched_backlog_ = 0;
  bool is_blocked_ = false;
  bool is_expecting_ = false;
  bool is_notified_ = false;
};

// JavaScript's hold on a timeline.
struct Semaphore : Object {
  static constexpr uint32_t kKind = kSemaphoreKind;

  explicit Semaphore(std::shared_ptr<Scheduler> scheduler) : scheduler(std::move(scheduler)) {}
  ~Semaphore() { scheduler->DropHandle(*timeline); }

  const std::shared_ptr<Scheduler> scheduler;
  const std::shared_ptr<Timeline> timeline = std::make_shared<Timeline>();
};

}  // namespace rt::hal
