// Hands vmvx dispatches from a queue's thread to the Node worker threads that run their bytecode.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "rt/driver.h"
#include "rt/object.h"

namespace rt::vmvx {

// An executable as the workers need it. Each of them makes its own VM context from this.
struct Program {
  uint32_t id = 0;
  Ref<rt_bytes> image;
  std::vector<uint32_t> constants;
};

// One dispatch. It lives on the stack of the thread that waits for it.
struct Job {
  const Program* program;
  uint32_t ordinal;
  std::span<const uint32_t, 3> workgroup_count;
  std::span<const uint32_t> constants;
  std::span<const rt_binding> bindings;
  uint32_t max_workers;

  uint64_t total = 0;
  std::atomic<uint64_t> next = 0;
  std::atomic<bool> stopped = false;
  // These are guarded by the pool's mutex.
  uint32_t worker_count = 0;
  Status failure = nullptr;
  uint64_t queued_at = 0;
};

// A worker thread, as the pool knows it.
struct Member {
  // Makes its event loop ask for work. Any thread may call it.
  std::function<void()> wake;
  bool asleep = false;
  Job* job = nullptr;
};

class Pool {
 public:
  // Returns once no worker touches the job's memory any more.
  Status Run(Job& job, const rt_run& run);

  uint32_t AddProgram();
  void RemoveProgram(uint32_t id);
  bool HasProgram(uint32_t id);

  // Each call of `ExpectMember`, or of `ReserveMember` that gives true, is answered by `Join` or `AbandonStart`.
  void ExpectMember();
  // Whether a job has been short of workers for long enough to be worth starting another.
  bool ReserveMember();
  void AbandonStart(std::string reason);
  void Join(Member& member);
  // Fails the job that the member had.
  void Remove(Member& member);

  // Waits a moment for a job. Where none comes, the member sleeps until it is woken.
  Job* Take(Member& member);
  void Leave(Member& member, Status failure);

 private:
  Job* FindOpenJob() const;
  Status WhyStop(const rt_run& run) const;
  void WakeSleepers(uint64_t count);
  void LeaveLocked(Member& member, Status failure);

  std::mutex mutex_;
  std::condition_variable job_queued_;
  std::condition_variable job_left_;
  std::vector<Job*> jobs_;
  std::vector<Member*> members_;
  std::unordered_set<uint32_t> programs_;
  uint32_t last_program_ = 0;
  uint32_t lingering_ = 0;
  bool starting_ = false;
  uint64_t started_at_ = 0;
  std::string start_failure_;
};

}  // namespace rt::vmvx
