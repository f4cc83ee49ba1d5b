// This process as one rank of an MPI job. There is one for all worker threads, and it is never destroyed.
//
// It uses only MPI's messages between two ranks, and polls them. MPI's own collectives cannot be cancelled, and cannot
// tell a slow rank from one that has exited. The first failure is final: the other ranks are told, MPI is never
// called again, and the process exits with an error.
#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>

#include "ledger.h"
#include "rt/driver.h"

namespace rt::mpi {

struct JobSettings {
  std::vector<std::string> library_names;
  // 0 means no limit.
  double join_seconds = 0;
  double wait_seconds = 0;
};

class Job {
 public:
  static Job& Get();

  // Waits for all ranks to call it. Until then this process is rank 0 of 1.
  Status Join(JobSettings settings);
  int rank() const { return rank_; }
  int count() const { return count_; }

  // Makes the transfers, and waits for them. `run` may be null.
  Status Exchange(Batch& batch, const rt_run* run);
  // Starts sends from the batch's own storage, and leaves them to end by themselves.
  Status Detach(Batch batch, const rt_run* run);
  // For a failure after which this rank is out of step with the others. Returns the job's first failure.
  Status Abandon(const Status& cause);

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Phase { kAlone, kJoining, kJoined, kLeaving, kLeft };

  // job.cc: the thread that starts and ends MPI, and what ranks tell each other.
  void Serve();
  Status Start();
  static void OnExit(int exit_code, void*);
  Status Leave(Lock& lock);
  Status ListenForNotice();
  Status ReadNotices();
  Status SendNotice(const Notice& notice, int peer);
  Status PollSentNotices();
  Status Failure() const;
  Status RecordFailure(const Status& cause, bool tells_others);

  // transfers.cc
  Status Begin(Batch& batch);
  Status Advance(Transfer& transfer, bool* has_ended);
  Status Advance(Batch& batch, const Transfer** pending);
  Status AdvanceBackground();
  template <typename Step>
  Status Await(Lock& lock, const rt_run* run, Step step);
  static void Pause(Lock& lock, uint64_t since);

  std::mutex mutex_;
  std::condition_variable changed_;
  JobSettings settings_;
  Library library_;
  Phase phase_ = Phase::kAlone;
  int rank_ = 0;
  int count_ = 1;
  rt_code failure_code_ = RT_OK;
  std::string failure_message_;

  Ledger ledger_;
  Notice incoming_notice_ = {};
  Handle incoming_request_ = 0;
  std::list<std::pair<Notice, Handle>> sent_notices_;

  int waiting_threads_ = 0;
  std::list<Batch> detached_;
  uint64_t detached_bytes_ = 0;
  std::vector<Batch> abandoned_;
};

}  // namespace rt::mpi
