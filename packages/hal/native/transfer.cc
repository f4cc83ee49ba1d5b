#include "transfer.h"

#include <algorithm>
#include <condition_variable>

#include "platform.h"
#include "rt/interruption.h"

namespace rt::hal {
namespace {

constexpr uint64_t kPieceBytes = 4 << 20;
constexpr unsigned kMaxThreads = 8;

Status CopyPiece(const Transfer& piece, std::vector<uint8_t>& bounce) {
  const auto& [source, target] = piece;
  if (uint8_t* host = target.allocation->memory().host) {
    return source.allocation->Read(source.offset, host + target.offset, source.length);
  }
  if (uint8_t* host = source.allocation->memory().host; host && !source.allocation->is_file()) {
    RT_TRY(target.allocation->Write(target.offset, host + source.offset, source.length));
    return source.allocation->CheckIntact();
  }
  if (bounce.size() < source.length) bounce.resize(source.length);
  RT_TRY(source.allocation->Read(source.offset, bounce.data(), source.length));
  return target.allocation->Write(target.offset, bounce.data(), source.length);
}

// Hands out the transfers piece by piece.
class Job {
 public:
  Job(std::span<const Transfer> transfers, const rt_run* run) : transfers_(transfers), run_(run) {}

  Status Run(unsigned threads) {
    std::unique_lock lock(mutex_);
    for (; helpers_ + 1 < threads; helpers_++) {
      // With fewer threads it only takes longer.
      if (StartThread("rt-transfer", [this] { Help(); })) break;
    }
    Work(lock);
    helpers_left_.wait(lock, [&] { return helpers_ == 0; });
    return failure_;
  }

 private:
  void Help() {
    std::unique_lock lock(mutex_);
    Work(lock);
    helpers_--;
    helpers_left_.notify_one();
  }

  void Work(std::unique_lock<std::mutex>& lock) {
    std::vector<uint8_t> bounce;
    while (!failure_ && !transfers_.empty()) {
      Transfer piece = TakePiece();
      lock.unlock();
      Status status = run_ ? CheckInterruption(*run_) : nullptr;
      if (!status && piece.source.length > 0) status = CopyPiece(piece, bounce);
      lock.lock();
      if (!failure_) failure_ = std::move(status);
    }
  }

  Transfer TakePiece() {
    Transfer piece = transfers_.front();
    uint64_t left = piece.source.length - taken_;
    piece.source.offset += taken_;
    piece.target.offset += taken_;
    piece.source.length = piece.target.length = std::min(left, kPieceBytes);
    taken_ = left > kPieceBytes ? taken_ + kPieceBytes : 0;
    if (taken_ == 0) transfers_ = transfers_.subspan(1);
    return piece;
  }

  std::span<const Transfer> transfers_;
  const rt_run* const run_;
  uint64_t taken_ = 0;  // of the first transfer
  unsigned helpers_ = 0;
  Status failure_;
  std::mutex mutex_;
  std::condition_variable helpers_left_;
};

}  // namespace

Status RunTransfers(std::span<const Transfer> transfers, const rt_run* run) {
  uint64_t bytes = 0;
  for (const Transfer& transfer : transfers) bytes += transfer.source.length;
  uint64_t worth = bytes / (2 * kPieceBytes);
  return Job(transfers, run).Run(worth < 2 ? 1 : std::min<uint64_t>({worth, kMaxThreads, UsableCores()}));
}

}  // namespace rt::hal
