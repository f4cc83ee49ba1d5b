// The runs that a GPU has been given and that are not yet known to have ended, and the waiting for them.
#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "gpu.h"
#include "profile.h"

namespace rt::gpu {

// What a run holds while it is on the GPU. Later runs use its event and its pinned memory again.
struct Flight {
  rt_run* run = nullptr;
  uint64_t serial = 0;
  uint64_t start_time = 0;
  Event event = nullptr;
  rt_memory payload = {};
  uint64_t payload_capacity = 0;
  // Places in the payload, as `StepList::reports` gives them.
  std::vector<uint32_t> reports;
  std::optional<Profile> profile;
};

// Its callers have entered the GPU. One thread may issue while another waits.
class Flights {
 public:
  explicit Flights(const Gpu& gpu) : gpu_(gpu) {}
  ~Flights();

  // Fails on a device that is lost.
  Status Begin(rt_run* run, Flight** flight);
  Status ReservePayload(Flight& flight, uint64_t size);
  // The GPU must be done with it.
  void End(Flight* flight);

  // Waits for the flight's event, for about `nanoseconds` at most. `culprit` is to blame for a fault, where known.
  Status Await(const Flight& flight, uint64_t nanoseconds, bool* ended, const rt_command* culprit = nullptr);
  // Notes a fault, after which the device is of no use. Gives the first one.
  Status Lose(Result result, const rt_command* culprit);

  // Every run up to this one has ended.
  uint64_t ended_serial() const { return ended_serial_; }
  // How many commands the GPU may still have before it.
  uint64_t backlog() const { return backlog_; }

 private:
  void FreePayload(Flight& flight);
  void WatchCollectives();
  std::string Suspects() const;

  const Gpu& gpu_;
  std::mutex mutex_;
  // The oldest comes first.
  std::list<Flight> active_;
  std::list<Flight> spare_;
  Status fault_;
  uint64_t last_serial_ = 0;
  std::atomic<uint64_t> ended_serial_ = 0;
  std::atomic<uint64_t> backlog_ = 0;
};

}  // namespace rt::gpu
