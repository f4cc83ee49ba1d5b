// Each stream has a thread, which starts on new work only after a delay. So a missing wait gives wrong data.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <vector>

#include "handles.h"

namespace standin {

struct Stream;

// The moment when a stream has done so many pieces of work. With no stream, it has always passed.
struct Mark {
  std::shared_ptr<Stream> stream;
  uint64_t position = 0;

  bool HasPassed() const;
  void Wait() const;
};

struct Work {
  std::function<void()> run = {};  // called with the lock held, unless the device has had a fault
  std::vector<std::shared_ptr<Usable>> uses = {};
  std::vector<Mark> after = {};
};

struct Stream : Object, std::enable_shared_from_this<Stream> {
  static constexpr const char* kKind = "stream";

  Mark Enqueue(Work work);
  Mark End() { return {shared_from_this(), enqueued}; }
  // The work already queued still runs.
  void Close();

  // Whether it takes turns with its device's null stream.
  bool is_blocking = true;
  uint64_t completed = 0;
  std::condition_variable_any progressed;

 private:
  void Serve();

  uint64_t enqueued = 0;
  std::deque<Work> queue;
  std::condition_variable_any woken;
  bool is_closed = false;
};

// Null means the current device's null stream.
std::shared_ptr<Stream> FindStream(hipHandle handle);
// Waits for the mark, and then reports any fault of its device.
void Synchronize(const Mark& mark);
void SynchronizeDevice(int device);

// The same sequence in every process, though threads draw from it in any order.
uint64_t RandomBelow(uint64_t limit);
void SleepUnlocked(uint64_t microseconds);

}  // namespace standin
