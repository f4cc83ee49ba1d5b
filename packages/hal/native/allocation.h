// The memory behind a buffer. The object lives as long as anything names it; the memory only from `Commit` until
// `Deallocate` and the last `Unpin`, so a deallocation that comes too early fails later work and harms none in flight.
#pragma once

#include <atomic>

#include "device.h"
#include "recorder.h"

namespace rt::hal {

class Allocation : public Object {
 public:
  static constexpr uint32_t kKind = kAllocationKind;

  Allocation(Ref<Device> device, rt_memory_kind kind, uint64_t size);
  // Wraps host memory, and is committed from the start.
  Allocation(Ref<Device> host, Ref<rt_bytes> bytes, uint64_t offset, uint64_t size, bool immutable);
  ~Allocation() { Deallocate(); }

  // Before `Commit`: reports when it gets and loses its memory.
  void SetRecorder(std::shared_ptr<Recorder> recorder);
  Status Commit();
  void Deallocate();
  // Keeps the memory until `Unpin`.
  Status Pin();
  void Unpin();

  Device& device() const { return *device_; }
  uint64_t size() const { return size_; }
  bool immutable() const { return immutable_.load(std::memory_order_relaxed); }
  void MakeImmutable() { immutable_ = true; }
  // Whether copies should read the file and not its mapping, which would then be resident beside the copy.
  bool is_file() const { return bytes_ && bytes_->read && immutable(); }
  // Fails where it maps a file that has been cut short.
  Status CheckIntact() const { return bytes_ && bytes_->check ? ToStatus(bytes_->check(bytes_.get())) : nullptr; }

  // Call these only while the memory is pinned.
  const rt_memory& memory() const { return block_.memory; }
  rt_location LocationOf(uint64_t offset) const { return {block_.handle, offset}; }
  bool IsReachableFrom(const Device& device) const;
  Status Read(uint64_t offset, void* target, uint64_t length) const;
  Status Write(uint64_t offset, const void* source, uint64_t length);

 private:
  enum class State { kPending, kCommitting, kCommitted, kDeallocated };

  void Record(Recorder::Kind kind) const;

  const Ref<Device> device_;
  const Ref<rt_bytes> bytes_;
  const rt_memory_kind kind_ = RT_MEMORY_DEVICE;
  const uint64_t size_;
  std::atomic<bool> immutable_ = false;
  Block block_;
  std::atomic<State> state_;
  // How many users keep the memory from being freed. Committing it adds one, which deallocating takes away.
  std::atomic<uint32_t> pins_;
  std::shared_ptr<Recorder> recorder_;
  uint64_t id_ = 0;
};

// Calls `use`, which returns a Status, with the memory pinned.
template <typename Use>
Status WithPin(Allocation& allocation, Use use) {
  RT_TRY(allocation.Pin());
  Status status = use();
  allocation.Unpin();
  return status;
}

// Part of an allocation, or nothing.
struct Range {
  Allocation* allocation = nullptr;
  uint64_t offset = 0;
  uint64_t length = 0;
};

Status CheckRange(const Allocation& allocation, uint64_t offset, uint64_t length);

}  // namespace rt::hal
