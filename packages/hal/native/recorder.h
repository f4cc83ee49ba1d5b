// Collects the events of a profile, from any thread.
#pragma once

#include <mutex>
#include <string>
#include <vector>

namespace rt::hal {

class Recorder {
 public:
  struct Event {
    std::string name;
    bool is_kernel;
    uint32_t device;
    uint32_t lane;
    uint64_t start;
    uint64_t end;
  };

  void Add(Event event) {
    std::lock_guard lock(mutex_);
    if (events_.size() < kMaxEvents) events_.push_back(std::move(event));
  }

  std::vector<Event> Take() {
    std::lock_guard lock(mutex_);
    return std::move(events_);
  }

 private:
  // A forgotten profile must not use up the memory.
  static constexpr size_t kMaxEvents = 2'000'000;

  std::mutex mutex_;
  std::vector<Event> events_;
};

}  // namespace rt::hal
