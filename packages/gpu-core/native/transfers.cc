#include "transfers.h"

#include <algorithm>
#include <cstring>

namespace rt::gpu {
namespace {

constexpr int kMaxLanes = 4;
// Pinning takes time, so a lane gets large chunks only once a transfer needs them.
constexpr uint64_t kSmallChunk = 64 << 10;
constexpr uint64_t kLargeChunk = 2 << 20;

}  // namespace

// A stream and two pinned chunks: the host works on one while the GPU works on the other.
class Transfers::Lane {
 public:
  explicit Lane(const Gpu& gpu) : gpu_(gpu), vendor_(gpu.vendor()) {}

  ~Lane() {
    for (Event event : copied_) {
      if (event) vendor_.DestroyEvent(event);
    }
    if (stream_) vendor_.DestroyStream(stream_);
    FreeChunks();
  }

  Status Prepare(uint64_t length) {
    if (!stream_) RT_TRY(gpu_.Check(vendor_.CreateStream(&stream_), "create a stream"));
    for (Event& event : copied_) {
      if (!event) RT_TRY(gpu_.Check(vendor_.CreateEvent(false, &event), "create an event"));
    }
    uint64_t wanted = length > kSmallChunk ? kLargeChunk : kSmallChunk;
    if (chunk_size_ >= wanted) return nullptr;
    FreeChunks();
    RT_TRY(gpu_.Allocate(RT_MEMORY_STAGING, 2 * wanted, &chunks_));
    chunk_size_ = wanted;
    return nullptr;
  }

  Status Upload(uint64_t target, const uint8_t* source, uint64_t length) {
    Result result = kSuccess;
    for (uint64_t done = 0; done < length && result == kSuccess; done += chunk_size_) {
      uint64_t size = std::min(chunk_size_, length - done);
      if (done >= 2 * chunk_size_ && (result = vendor_.SynchronizeEvent(EventAt(done))) != kSuccess) break;
      std::memcpy(chunks_.host + ChunkAt(done), source + done, size);
      result = vendor_.Enqueue(stream_, Copy{target + done, chunks_.address + ChunkAt(done), size});
      bool is_used_again = length - done > 2 * chunk_size_;
      if (result == kSuccess && is_used_again) result = vendor_.RecordEvent(EventAt(done), stream_);
    }
    Result ended = vendor_.SynchronizeStream(stream_);
    return gpu_.Check(result != kSuccess ? result : ended, "copy from the host");
  }

  Status Download(uint8_t* target, uint64_t source, uint64_t length) {
    auto fetch = [&](uint64_t at) {
      Copy copy = {chunks_.address + ChunkAt(at), source + at, std::min(chunk_size_, length - at)};
      Result result = vendor_.Enqueue(stream_, copy);
      bool is_last = length - at <= chunk_size_;
      return result != kSuccess || is_last ? result : vendor_.RecordEvent(EventAt(at), stream_);
    };
    Result result = fetch(0);
    for (uint64_t done = 0; done < length && result == kSuccess; done += chunk_size_) {
      if (length - done <= chunk_size_) {
        result = vendor_.SynchronizeStream(stream_);
      } else if ((result = fetch(done + chunk_size_)) == kSuccess) {
        result = vendor_.SynchronizeEvent(EventAt(done));
      }
      if (result != kSuccess) break;
      std::memcpy(target + done, chunks_.host + ChunkAt(done), std::min(chunk_size_, length - done));
    }
    // A copy that is still under way must not meet the lane's next user.
    if (result != kSuccess) vendor_.SynchronizeStream(stream_);
    return gpu_.Check(result, "copy to the host");
  }

 private:
  uint64_t ChunkAt(uint64_t offset) const { return offset % (2 * chunk_size_); }
  Event EventAt(uint64_t offset) const { return copied_[offset / chunk_size_ % 2]; }

  void FreeChunks() {
    if (std::exchange(chunk_size_, 0) > 0) gpu_.Free(RT_MEMORY_STAGING, chunks_);
  }

  const Gpu& gpu_;
  const Vendor& vendor_;
  Stream stream_ = nullptr;
  Event copied_[2] = {};
  rt_memory chunks_ = {};
  uint64_t chunk_size_ = 0;
};

Transfers::Transfers(const Gpu& gpu) : gpu_(gpu) {}
Transfers::~Transfers() = default;

template <typename Work>
Status Transfers::WithLane(uint64_t length, Work work) {
  if (length == 0) return nullptr;
  std::unique_lock lock(mutex_);
  lane_freed_.wait(lock, [&] { return busy_lanes_ < kMaxLanes; });
  busy_lanes_++;
  if (idle_lanes_.empty()) idle_lanes_.push_back(std::make_unique<Lane>(gpu_));
  std::unique_ptr<Lane> lane = std::move(idle_lanes_.back());
  idle_lanes_.pop_back();
  lock.unlock();

  Status status = lane->Prepare(length);
  if (!status) status = work(*lane);

  lock.lock();
  idle_lanes_.push_back(std::move(lane));
  busy_lanes_--;
  lane_freed_.notify_one();
  return status;
}

Status Transfers::Upload(uint64_t target, const uint8_t* source, uint64_t length) {
  return WithLane(length, [&](Lane& lane) { return lane.Upload(target, source, length); });
}

Status Transfers::Download(uint8_t* target, uint64_t source, uint64_t length) {
  return WithLane(length, [&](Lane& lane) { return lane.Download(target, source, length); });
}

}  // namespace rt::gpu
