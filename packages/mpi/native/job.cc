#include "job.h"

#include <pthread.h>

#include <cstdlib>
#include <thread>

#include "rt/clock.h"

namespace rt::mpi {
namespace {

constexpr int kNoticeTag = 0;
// A rank that is not listening must not hold up the one that failed.
constexpr uint64_t kFailureNoticeNanoseconds = 1'000'000'000;

}  // namespace

Job& Job::Get() {
  static Job* job = new Job;
  return *job;
}

Status Job::Join(JobSettings settings) {
  Lock lock(mutex_);
  if (phase_ == Phase::kAlone) {
    settings_ = std::move(settings);
    RT_TRY(library_.Open(settings_.library_names));
    pthread_t thread;
    const auto serve = [](void*) -> void* { return Get().Serve(), nullptr; };
    if (pthread_create(&thread, nullptr, serve, nullptr) != 0) {
      return Fail(RT_RESOURCE_EXHAUSTED, "cannot start a thread for MPI");
    }
    pthread_detach(thread);
    phase_ = Phase::kJoining;
  }
  const auto is_settled = [&] { return phase_ != Phase::kJoining || failure_code_ != RT_OK; };
  if (settings_.join_seconds == 0) {
    changed_.wait(lock, is_settled);
  } else if (!changed_.wait_for(lock, std::chrono::duration<double>(settings_.join_seconds), is_settled)) {
    RecordFailure(Fail(RT_DEADLINE_EXCEEDED,
                       "not all ranks joined the job within %g seconds; one may have exited first. "
                       "RT_MPI_JOIN_TIMEOUT sets this limit",
                       settings_.join_seconds),
                  false);
  }
  return Failure();
}

// MPI wants one thread to start and end it, and a worker's thread may be gone by the end.
void Job::Serve() {
  const Status start_failure = Start();
  Lock lock(mutex_);
  if (start_failure) RecordFailure(start_failure, false);
  // The process may have begun to exit already.
  if (phase_ == Phase::kJoining) phase_ = Phase::kJoined;
  changed_.notify_all();
  for (uint64_t busy_since = Now(); phase_ == Phase::kJoined && failure_code_ == RT_OK;) {
    if (detached_.empty()) {
      changed_.wait(lock);
      busy_since = Now();
    } else if (const Status failure = AdvanceBackground()) {
      RecordFailure(failure, true);
    } else {
      Pause(lock, busy_since);
    }
  }
  if (failure_code_ == RT_OK) {
    if (const Status failure = Leave(lock)) RecordFailure(failure, true);
  }
  phase_ = Phase::kLeft;
  changed_.notify_all();
}

Status Job::Start() {
  int rank;
  int count;
  RT_TRY(library_.Initialize(&rank, &count));
  // Registered now, it runs before whatever MPI has registered.
  on_exit(OnExit, nullptr);
  Lock lock(mutex_);
  rank_ = rank;
  count_ = count;
  ledger_.Reset(count);
  return ListenForNotice();
}

void Job::OnExit(int exit_code, void*) {
  Job& job = Get();
  Lock lock(job.mutex_, std::defer_lock);
  // MPI itself may call exit, from a call that holds the lock.
  for (const auto limit = Now() + 5 * kFailureNoticeNanoseconds; !lock.try_lock(); std::this_thread::yield()) {
    if (Now() > limit) return;
  }
  if (exit_code != 0) {
    job.RecordFailure(Fail(RT_ABORTED, "it exited with code %d", exit_code), job.phase_ == Phase::kJoined);
    return;
  }
  if (job.waiting_threads_ > 0) job.RecordFailure(Fail(RT_ABORTED, "it exited during a collective"), true);
  if (job.failure_code_ == RT_OK) {
    job.phase_ = Phase::kLeaving;
    job.changed_.notify_all();
    job.changed_.wait(lock, [&] { return job.phase_ == Phase::kLeft; });
  }
  if (job.failure_code_ == RT_OK) return;
  // Not every launcher takes a rank that did not finalize for a failure.
  fprintf(stderr, "rt: the job failed for rank %d: %s\n", job.rank_, job.failure_message_.c_str());
  fflush(nullptr);
  _Exit(1);
}

Status Job::Leave(Lock& lock) {
  for (int peer = 0; peer < count_; ++peer) {
    if (peer == rank_) continue;
    for (const Notice& notice : ledger_.Farewell(rank_, peer)) RT_TRY(SendNotice(notice, peer));
  }
  const uint64_t start = Now();
  while (!ledger_.AllOthersHaveLeft() || !sent_notices_.empty() || !detached_.empty()) {
    RT_TRY(PollSentNotices());
    RT_TRY(AdvanceBackground());
    Pause(lock, start);
    RT_TRY(Failure());
  }
  library_.Finalize();
  return nullptr;
}

Status Job::ListenForNotice() {
  if (ledger_.AllOthersHaveLeft()) return nullptr;
  return library_.StartReceive(&incoming_notice_, sizeof(Notice), Library::kAnyRank, kNoticeTag, &incoming_request_);
}

Status Job::ReadNotices() {
  while (incoming_request_ != 0) {
    RT_TRY(library_.Poll(&incoming_request_));
    if (incoming_request_ != 0) break;
    const Notice& notice = incoming_notice_;
    if (notice.sender < 0 || notice.sender >= count_) return Fail(RT_INCOMPATIBLE, "another rank does not run rt");
    if (notice.type == Notice::kFailed) {
      const int most = sizeof notice.reason;
      return RecordFailure(Fail(RT_ABORTED, "rank %d failed: %.*s", notice.sender, most, notice.reason), false);
    }
    ledger_.Record(notice);
    RT_TRY(ListenForNotice());
  }
  return nullptr;
}

Status Job::SendNotice(const Notice& notice, int peer) {
  auto& [kept, request] = sent_notices_.emplace_back(notice, 0);
  return library_.StartSend(&kept, sizeof kept, peer, kNoticeTag, &request);
}

Status Job::PollSentNotices() {
  for (auto& [notice, request] : sent_notices_) RT_TRY(library_.Poll(&request));
  sent_notices_.remove_if([](const auto& sent) { return sent.second == 0; });
  return nullptr;
}

Status Job::Failure() const {
  return failure_code_ == RT_OK ? nullptr : Fail(failure_code_, "%s", failure_message_.c_str());
}

Status Job::RecordFailure(const Status& cause, bool tells_others) {
  if (failure_code_ != RT_OK) return Failure();
  failure_code_ = cause->code;
  failure_message_ = cause->message;
  changed_.notify_all();
  if (tells_others) {
    Notice notice = {.type = Notice::kFailed, .sender = rank_};
    snprintf(notice.reason, sizeof notice.reason, "%s", cause->message);
    for (int peer = 0; peer < count_; ++peer) {
      if (peer != rank_) SendNotice(notice, peer);
    }
    const uint64_t limit = Now() + kFailureNoticeNanoseconds;
    while (!PollSentNotices() && !sent_notices_.empty() && Now() < limit) std::this_thread::yield();
  }
  return cause;
}

Status Job::Abandon(const Status& cause) {
  Lock lock(mutex_);
  return phase_ == Phase::kJoined ? RecordFailure(cause, true) : cause;
}

}  // namespace rt::mpi
