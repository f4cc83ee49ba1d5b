#include "stream.h"

#include <unistd.h>

#include <thread>
#include <utility>

#include "device.h"

namespace standin {
namespace {

// One piece of work in so many is late even though its stream is busy.
constexpr uint64_t kStallPeriod = 32;

auto& serving_streams = *new std::vector<Stream*>;

std::shared_ptr<Stream> NullStream(int device) {
  static auto* streams = new std::shared_ptr<Stream>[kMaxDevices];
  if (!streams[device]) {
    streams[device] = std::make_shared<Stream>();
    streams[device]->device = device;
  }
  return streams[device];
}

void Stall() {
  const uint64_t delay = GetSettings().delay_microseconds;
  SleepUnlocked(delay + RandomBelow(delay + 1));
}

}  // namespace

uint64_t RandomBelow(uint64_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 33) % limit;
}

void SleepUnlocked(uint64_t microseconds) {
  if (microseconds == 0) return;
  Unlocked unlocked;
  usleep(microseconds);
}

bool Mark::HasPassed() const { return !stream || stream->completed >= position; }

void Mark::Wait() const {
  while (!HasPassed()) stream->progressed.wait(state_lock);
}

Mark Stream::Enqueue(Work work) {
  RequireHealthy(device);
  const std::shared_ptr<Stream> null_stream = NullStream(device);
  if (this == null_stream.get()) {
    for (Stream* other : serving_streams) {
      if (other->device == device && other->is_blocking) work.after.push_back(other->End());
    }
  } else if (is_blocking) {
    work.after.push_back(null_stream->End());
  }
  for (const auto& used : work.uses) ++used->pending_uses;
  queue.push_back(std::move(work));
  if (enqueued++ == 0) {
    serving_streams.push_back(this);
    std::thread([self = shared_from_this()] { self->Serve(); }).detach();
  }
  woken.notify_one();
  return End();
}

void Stream::Close() {
  is_closed = true;
  woken.notify_one();
}

void Stream::Serve() {
  std::lock_guard guard(state_lock);
  for (bool was_idle = true; !queue.empty() || !is_closed;) {
    if (queue.empty()) {
      woken.wait(state_lock);
      was_idle = true;
      continue;
    }
    const Work work = std::move(queue.front());
    queue.pop_front();
    for (const Mark& mark : work.after) mark.Wait();
    if (std::exchange(was_idle, false) || RandomBelow(kStallPeriod) == 0) Stall();
    if (work.run && !GetDevice(device).fault) work.run();
    for (const auto& used : work.uses) --used->pending_uses;
    ++completed;
    progressed.notify_all();
  }
  std::erase(serving_streams, this);
}

std::shared_ptr<Stream> FindStream(hipHandle handle) {
  return handle ? Find<Stream>(handle) : NullStream(current_device);
}

void Synchronize(const Mark& mark) {
  mark.Wait();
  if (mark.stream) RequireHealthy(mark.stream->device);
}

void SynchronizeDevice(int device) {
  std::vector<Mark> ends;
  for (Stream* stream : serving_streams) {
    if (stream->device == device) ends.push_back(stream->End());
  }
  for (const Mark& end : ends) end.Wait();
  RequireHealthy(device);
}

}  // namespace standin
