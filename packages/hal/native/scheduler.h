// Orders queue operations by their semaphores. There is one for each Node environment, and one lock guards all of its
// state, that of timelines and queues too. Drivers are called, and references dropped, only outside the lock.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <unordered_map>

#include "ready_list.h"
#include "work.h"

namespace rt::hal {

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
  // The values that JavaScript waits for, each with the ticket by which it knows that wait.
  std::set<std::pair<uint64_t, uint64_t>> watches;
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

// The operations of one call that can be cancelled.
struct CallWork {
  uint32_t is_cancelled = 0;
  std::list<Operation*> operations;
};

struct Cancellation : Object {
  static constexpr uint32_t kKind = kCancellationKind;
  const std::shared_ptr<CallWork> work = std::make_shared<CallWork>();
};

struct Operation {
  // Once it is taken, it is being run or retired.
  enum class Stage { kWaiting, kReady, kTaken };

  Work work;
  std::shared_ptr<Queue> queue;
  // The lane of its model, and the one in which it waits for the device.
  uint32_t owner = kCommonLane;
  uint32_t lane = kCommonLane;
  bool is_from_blocking_call = false;
  std::shared_ptr<CallWork> call;
  std::vector<Wait> waits;
  std::vector<Timepoint> signals;
  size_t unmet_waits = 0;
  Stage stage = Stage::kWaiting;
  // In the scheduler's list of those that wait, or in its queue's of those that are ready.
  std::list<Operation*>::iterator place;
  std::list<Operation*>::iterator place_in_call;
  Status failure;
};

// The operations of one device that wait no longer, and the thread that runs them.
struct Queue {
  uint32_t serial = 0;
  bool is_asynchronous = false;
  ReadyList ready;
  // From an operation of the kind kTurn until its model has started work, the device is kept for that model's lane.
  uint32_t reserved_lane = kUrgentLane;
  bool is_reserved_by_blocking_call = false;
  // Issued to an asynchronous device, oldest first.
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

// How many operations are queued: in all, and by the model of one that was just submitted.
struct Backlog {
  size_t all = 0;
  size_t own = 0;
};

enum class WaitOutcome { kSettled, kTimedOut, kStuck };

// Times are nanoseconds on the clock of `Now`, and a deadline of 0 is none.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  // `notify` asks for a call on the event loop. It runs under the lock, on any thread, until `Shutdown`.
  explicit Scheduler(std::function<void()> notify) : notify_(std::move(notify)) {}
  // Cancels everything, for an environment that is ending.
  void Shutdown();

  std::shared_ptr<Queue> OpenQueue(bool is_asynchronous);
  void CloseQueue(Queue& queue);

  void Signal(const Timepoint& timepoint);
  void Fail(Timeline& timeline, Status failure);
  void DropHandle(Timeline& timeline);
  Status Query(Timeline& timeline, uint64_t* value);
  // Notifies once the timepoint is reached or has failed, and then lists `ticket` among the due ones.
  void Watch(const Timepoint& timepoint, uint64_t ticket);
  void Unwatch(const Timepoint& timepoint, uint64_t ticket);
  // Moves the oldest due tickets to `tickets`, and returns how many.
  size_t TakeDue(std::span<double> tickets);
  // Fails the call's operations that have not started, and asks the others to stop.
  void Cancel(CallWork& call);
  // The flag of work that has no cancellation of its own.
  const uint32_t* shutdown_flag() const { return &is_shut_down_; }

  // Runs work that waits for nothing on this thread, unless the device is busy or it might take too long.
  Status TryRun(Queue& queue, Work& work, bool* has_run);
  Status Submit(std::unique_ptr<Operation> operation, Backlog* backlog);
  bool IsBusy(Queue& queue);
  // Ends the reservation of `lane`, where it has one. What it has submitted meanwhile runs next.
  void EndTurn(Queue& queue, uint32_t lane);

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
  void ReportWatches(Timeline& timeline, uint64_t up_to_value);
  void MakeReady(Operation* operation);
  void Promise(const Operation& operation);
  void Satisfy(Wait& wait);
  void Abandon(Operation* operation, Status failure);
  void Retire(Operation* operation);
  void RetireAbandoned(Lock& lock);
  void Notify();

  // In queue_runner.cc: which thread runs them, and how threads wait.
  Status EnsureThread(const std::shared_ptr<Queue>& queue);
  void Serve(Queue& queue);
  Operation* NextToIssue(const Queue& queue) const;
  void Take(Operation* operation);
  void Unreserve(Queue& queue);
  void Issue(Operation* operation, Lock& lock, bool is_submitter);
  void FinishOldest(Queue& queue, Lock& lock, uint64_t nanoseconds);
  void Drain(Queue& queue, Lock& lock);
  void WakeFinishers();
  template <typename IsSettled>
  WaitOutcome BlockUntil(IsSettled is_settled, uint64_t deadline);

  std::mutex mutex_;
  std::condition_variable progress_;
  std::function<void()> notify_;
  uint32_t is_shut_down_ = 0;
  uint32_t next_serial_ = 0;
  std::vector<std::shared_ptr<Queue>> asynchronous_queues_;
  std::set<Queue*> reserved_;
  std::list<Operation*> waiting_;
  std::unordered_map<uint32_t, size_t> backlog_by_owner_;
  std::deque<uint64_t> due_tickets_;
  uint64_t failed_timelines_ = 0;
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
