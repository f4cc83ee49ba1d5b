#include "allocation.h"

#include <cinttypes>
#include <cstring>

#include "rt/interruption.h"
#include "scheduler.h"

namespace rt::hal {
namespace {

// Below this, a system call costs more than the pages that the mapping would keep.
constexpr uint64_t kMinFileRead = 4096;

}  // namespace

Allocation::Allocation(Ref<Device> device, rt_memory_kind kind, uint64_t size)
    : device_(std::move(device)), kind_(kind), size_(size), state_(State::kPending), pins_(0) {}

Allocation::Allocation(Ref<Device> host, Ref<rt_bytes> bytes, uint64_t offset, uint64_t size, bool immutable)
    : device_(std::move(host)),
      bytes_(std::move(bytes)),
      size_(size),
      immutable_(immutable),
      block_{.memory = {reinterpret_cast<uint64_t>(bytes_->data) + offset, bytes_->data + offset}},
      state_(State::kCommitted),
      pins_(1) {}

void Allocation::SetRecorder(std::shared_ptr<Recorder> recorder) {
  recorder_ = std::move(recorder);
  id_ = recorder_->NewId();
}

void Allocation::Record(Recorder::Kind kind) const {
  const uint64_t now = Now();
  recorder_->Add({kind, "", device_->queue->serial, 0, now, now, id_, 0, 0, size_});
}

Status Allocation::Commit() {
  State state = State::kPending;
  if (!state_.compare_exchange_strong(state, State::kCommitting)) {
    return Fail(RT_FAILED_PRECONDITION, "a buffer was deallocated before its allocation ran");
  }
  if (Status failure = device_->pool->Allocate(kind_, size_, device_->usage, &block_)) {
    state = State::kCommitting;
    state_.compare_exchange_strong(state, State::kPending);
    return failure;
  }
  if (recorder_) Record(Recorder::Kind::kAllocate);
  pins_.store(1, std::memory_order_release);
  // A deallocation that came meanwhile found no pin to drop.
  state = State::kCommitting;
  if (!state_.compare_exchange_strong(state, State::kCommitted)) Unpin();
  return nullptr;
}

void Allocation::Deallocate() {
  if (state_.load(std::memory_order_relaxed) == State::kDeallocated) return;
  if (state_.exchange(State::kDeallocated) == State::kCommitted) Unpin();
}

Status Allocation::Pin() {
  bool deallocated = state_.load(std::memory_order_relaxed) == State::kDeallocated;
  uint32_t pins = deallocated ? 0 : pins_.load(std::memory_order_relaxed);
  while (pins > 0) {
    if (pins_.compare_exchange_weak(pins, pins + 1, std::memory_order_acquire)) return nullptr;
  }
  return Fail(RT_FAILED_PRECONDITION, "a buffer of %" PRIu64 " bytes was used %s", size_,
              state_ == State::kDeallocated ? "after its deallocation" : "before its allocation had given it memory");
}

void Allocation::Unpin() {
  if (pins_.fetch_sub(1, std::memory_order_acq_rel) != 1 || bytes_) return;
  device_->pool->Free(block_, size_, device_->usage);
  if (recorder_) Record(Recorder::Kind::kFree);
}

bool Allocation::IsReachableFrom(const Device& device) const {
  rt_device* owner = device_->driven.get();
  if (owner == device.driven.get() || size_ == 0) return true;
  if (device.driven->shares_host_memory) return memory().host != nullptr;
  return !owner->shares_host_memory && device.driver.can_reach && device.driver.can_reach(device.driven.get(), owner);
}

Status Allocation::Read(uint64_t offset, void* target, uint64_t length) const {
  if (length == 0) return nullptr;
  if (!memory().host) {
    const rt_driver& driver = device_->driver;
    return ToStatus(driver.handle_of
                        ? driver.download_from(device_->driven.get(), target, LocationOf(offset), length)
                        : driver.download(device_->driven.get(), target, memory().address + offset, length));
  }
  if (is_file() && length >= kMinFileRead) {
    return ToStatus(bytes_->read(bytes_.get(), memory().host - bytes_->data + offset, target, length));
  }
  std::memmove(target, memory().host + offset, length);
  return CheckIntact();
}

Status Allocation::Write(uint64_t offset, const void* source, uint64_t length) {
  if (length == 0) return nullptr;
  if (!memory().host) {
    const rt_driver& driver = device_->driver;
    return ToStatus(driver.handle_of ? driver.upload_to(device_->driven.get(), LocationOf(offset), source, length)
                                     : driver.upload(device_->driven.get(), memory().address + offset, source, length));
  }
  std::memmove(memory().host + offset, source, length);
  return nullptr;
}

Status CheckRange(const Allocation& allocation, uint64_t offset, uint64_t length) {
  if (offset <= allocation.size() && length <= allocation.size() - offset) return nullptr;
  return Fail(RT_OUT_OF_RANGE, "%" PRIu64 " bytes at offset %" PRIu64 " do not fit in a buffer of %" PRIu64, length,
              offset, allocation.size());
}

}  // namespace rt::hal
