// How a job starts transfers, and waits for them.
#include <thread>

#include "job.h"
#include "rt/interruption.h"

namespace rt::mpi {
namespace {

using namespace std::chrono_literals;

// Every MPI in use allows tags up to twice this. Lanes that share a tag are still told apart by their labels.
constexpr uint64_t kLaneTags = (1 << 18) - 1;
// A rank that sends faster than its peers receive waits once it is this far ahead.
constexpr uint64_t kMaxDetachedBytes = 1 << 30;

int LabelTag(const Transfer& transfer) { return 2 + 2 * static_cast<int>(transfer.label.lane % kLaneTags); }
int DataTag(const Transfer& transfer) { return LabelTag(transfer) + 1; }

std::string Describe(const Label& label) {
  const std::string root = label.root < 0 ? "" : " with root " + std::to_string(label.root);
  return label.operation.Describe(label.element_count) + root;
}

Status CheckRun(const rt_run* run, const Transfer& pending) {
  const Status stop = run ? CheckInterruption(*run) : nullptr;
  if (!stop) return nullptr;
  return Fail(stop->code, "%s %s while it waited for rank %d", Describe(pending.label).c_str(),
              stop->code == RT_CANCELLED ? "was cancelled" : "passed its deadline", pending.peer);
}

}  // namespace

// A short wait is not worth a sleep, and a long one is not worth a core.
void Job::Pause(Lock& lock, uint64_t since) {
  const std::chrono::nanoseconds waited(Now() - since);
  lock.unlock();
  if (waited < 2ms) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 32, 1ms));
  }
  lock.lock();
}

Status Job::Begin(Batch& batch) {
  for (Transfer& transfer : batch.transfers) {
    const int tag = LabelTag(transfer);
    ledger_.Number(transfer, tag);
    if (transfer.is_send) {
      RT_TRY(library_.StartSend(&transfer.label, sizeof(Label), transfer.peer, tag, &transfer.label_request));
      RT_TRY(library_.StartSend(transfer.data, transfer.label.length, transfer.peer, DataTag(transfer),
                                &transfer.data_request));
      transfer.has_started_data = true;
    } else {
      RT_TRY(library_.StartReceive(&transfer.arrived, sizeof(Label), transfer.peer, tag, &transfer.label_request));
    }
  }
  return nullptr;
}

Status Job::Advance(Transfer& transfer, bool* has_ended) {
  RT_TRY(library_.Poll(&transfer.label_request));
  if (transfer.label_request == 0 && !transfer.has_started_data) {
    if (transfer.arrived != transfer.label) {
      return Fail(RT_FAILED_PRECONDITION, "the ranks disagree: rank %d expects %s, but rank %d runs %s%s", rank_,
                  Describe(transfer.label).c_str(), transfer.peer, Describe(transfer.arrived).c_str(),
                  transfer.arrived.lane == transfer.label.lane ? "" : " on another channel");
    }
    RT_TRY(library_.StartReceive(transfer.data, transfer.label.length, transfer.peer, DataTag(transfer),
                                 &transfer.data_request));
    transfer.has_started_data = true;
  }
  RT_TRY(library_.Poll(&transfer.data_request));
  *has_ended = transfer.label_request == 0 && transfer.data_request == 0;
  if (!ledger_.IsInVain(transfer, LabelTag(transfer))) return nullptr;
  return Fail(RT_ABORTED, "rank %d exited before its part in %s", transfer.peer, Describe(transfer.label).c_str());
}

Status Job::Advance(Batch& batch, const Transfer** pending) {
  *pending = nullptr;
  for (Transfer& transfer : batch.transfers) {
    bool has_ended = false;
    RT_TRY(Advance(transfer, &has_ended));
    if (!has_ended) *pending = &transfer;
  }
  return nullptr;
}

Status Job::AdvanceBackground() {
  RT_TRY(ReadNotices());
  // Any poll moves every transfer along, so the oldest is enough.
  while (!detached_.empty()) {
    const Transfer* pending;
    RT_TRY(Advance(detached_.front(), &pending));
    if (pending) break;
    detached_bytes_ -= detached_.front().storage_size;
    detached_.pop_front();
  }
  return nullptr;
}

// Repeats `step` until it names no pending transfer.
template <typename Step>
Status Job::Await(Lock& lock, const rt_run* run, Step step) {
  for (const uint64_t start = Now();;) {
    RT_TRY(Failure());
    if (phase_ != Phase::kJoined) return Fail(RT_ABORTED, "this process is exiting");
    const Transfer* pending = nullptr;
    RT_TRY(AdvanceBackground());
    RT_TRY(step(&pending));
    if (!pending) return nullptr;

    RT_TRY(CheckRun(run, *pending));
    if (settings_.wait_seconds > 0 && Now() - start > settings_.wait_seconds * 1e9) {
      return Fail(RT_DEADLINE_EXCEEDED, "%s waited %g seconds for rank %d. RT_MPI_TIMEOUT sets this limit",
                  Describe(pending->label).c_str(), settings_.wait_seconds, pending->peer);
    }
    ++waiting_threads_;
    Pause(lock, start);
    --waiting_threads_;
  }
}

Status Job::Exchange(Batch& batch, const rt_run* run) {
  if (batch.transfers.empty()) return nullptr;
  Lock lock(mutex_);
  bool has_begun = false;
  Status failure = Await(lock, run, [&](const Transfer** pending) -> Status {
    if (!std::exchange(has_begun, true)) RT_TRY(Begin(batch));
    return Advance(batch, pending);
  });
  if (!failure || phase_ == Phase::kLeaving) return failure;
  if (has_begun) abandoned_.push_back(std::exchange(batch, {}));
  return RecordFailure(failure, phase_ == Phase::kJoined);
}

Status Job::Detach(Batch batch, const rt_run* run) {
  Lock lock(mutex_);
  Status failure = Await(lock, run, [&](const Transfer** pending) -> Status {
    if (detached_bytes_ > kMaxDetachedBytes) {
      *pending = &detached_.front().transfers.front();
      return nullptr;
    }
    detached_bytes_ += batch.storage_size;
    changed_.notify_all();
    return Begin(detached_.emplace_back(std::move(batch)));
  });
  if (!failure || phase_ == Phase::kLeaving) return failure;
  return RecordFailure(failure, phase_ == Phase::kJoined);
}

}  // namespace rt::mpi
