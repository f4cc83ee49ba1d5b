// Collects the events of a profile, from any thread.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

namespace rt::hal {

class Recorder {
 public:
  // As src/profile.ts numbers them.
  enum class Kind { kQueue, kKernel, kAllocate, kFree };

  struct Event {
    Kind kind;
    std::string name;
    uint32_t device;
    uint32_t lane;
    uint64_t start;
    uint64_t end;
    // The same for the events of one run of a plan, and for the two of one allocation.
    uint64_t id = 0;
    // Of a command: its plan's tag, and its index there.
    uint32_t tag = 0;
    uint32_t index = 0;
    uint64_t bytes = 0;
  };

  uint64_t NewId() { return ++last_id_; }

  void Add(Event event) {
    std::lock_guard lock(mutex_);
    if (!has_ended_ && events_.size() < kMaxEvents) events_.push_back(std::move(event));
  }

  // Ends the recording, though buffers that were made during it still hold the recorder.
  std::vector<Event> Take() {
    std::lock_guard lock(mutex_);
    has_ended_ = true;
    return std::move(events_);
  }

 private:
  // A forgotten profile must not use up the memory.
  static constexpr size_t kMaxEvents = 2'000'000;

  std::atomic<uint64_t> last_id_ = 0;
  std::mutex mutex_;
  bool has_ended_ = false;
  std::vector<Event> events_;
};

}  // namespace rt::hal
