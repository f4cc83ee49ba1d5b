#include "flights.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>
#include <unordered_set>

#include "channel.h"
#include "steps.h"

namespace rt::gpu {
namespace {

// Neither vendor can wait for an event with a time limit, so a wait polls: at once while the run is young, as most end
// within microseconds, and later between sleeps that are short beside the time that it has taken.
constexpr uint64_t kSpinNanoseconds = 100'000;
constexpr uint64_t kYieldNanoseconds = 5'000'000;
constexpr uint64_t kLongestSleep = 1'000'000;

constexpr uint64_t kSmallestPayload = 16 << 10;
constexpr uint64_t kLargestKeptPayload = 256 << 10;
constexpr size_t kMaxSpares = 32;
constexpr size_t kMaxNamedSuspects = 6;

std::span<const rt_command> CommandsOf(const Flight& flight) {
  return {flight.run->plan->commands, flight.run->plan->command_count};
}

}  // namespace

Flights::~Flights() {
  for (Flight& flight : spare_) {
    gpu_.vendor().DestroyEvent(flight.event);
    FreePayload(flight);
  }
}

Status Flights::Begin(rt_run* run, Flight** begun) {
  std::lock_guard lock(mutex_);
  if (fault_) return fault_;
  if (spare_.empty()) {
    Event event;
    RT_TRY(gpu_.Check(gpu_.vendor().CreateEvent(false, &event), "create an event"));
    spare_.emplace_front().event = event;
  }
  active_.splice(active_.end(), spare_, spare_.begin());
  Flight& flight = active_.back();
  flight.run = run;
  flight.serial = ++last_serial_;
  flight.start_time = Now();
  backlog_ += run->plan->command_count;
  *begun = &flight;
  return nullptr;
}

Status Flights::ReservePayload(Flight& flight, uint64_t size) {
  if (size <= flight.payload_capacity) return nullptr;
  FreePayload(flight);
  uint64_t capacity = std::bit_ceil(std::max(size, kSmallestPayload));
  RT_TRY(gpu_.Allocate(RT_MEMORY_STAGING, capacity, &flight.payload));
  flight.payload_capacity = capacity;
  return nullptr;
}

void Flights::FreePayload(Flight& flight) {
  if (std::exchange(flight.payload_capacity, 0) > 0) gpu_.Free(RT_MEMORY_STAGING, flight.payload);
}

void Flights::End(Flight* flight) {
  flight->profile.reset();
  if (flight->payload_capacity > kLargestKeptPayload) FreePayload(*flight);
  std::list<Flight> surplus;
  {
    std::lock_guard lock(mutex_);
    backlog_ -= flight->run->plan->command_count;
    ended_serial_ = std::max<uint64_t>(ended_serial_, flight->serial);
    auto place = std::ranges::find_if(active_, [&](const Flight& other) { return &other == flight; });
    std::list<Flight>& heir = spare_.size() < kMaxSpares ? spare_ : surplus;
    heir.splice(heir.begin(), active_, place);
  }
  // A free may wait for the GPU, so it holds no lock.
  for (Flight& unwanted : surplus) {
    gpu_.vendor().DestroyEvent(unwanted.event);
    FreePayload(unwanted);
  }
}

Status Flights::Await(const Flight& flight, uint64_t nanoseconds, bool* ended, const rt_command* culprit) {
  *ended = true;
  uint64_t start = Now();
  Result result;
  while ((result = gpu_.vendor().QueryEvent(flight.event)) == kNotReady) {
    uint64_t now = Now();
    uint64_t age = now - flight.start_time;
    if (age > kYieldNanoseconds) WatchCollectives();
    if (now - start >= nanoseconds) {
      *ended = false;
      return nullptr;
    }
    if (age > kYieldNanoseconds) {
      uint64_t left = nanoseconds - (now - start);
      std::this_thread::sleep_for(std::chrono::nanoseconds(std::min({age / 64, kLongestSleep, left})));
    } else if (age > kSpinNanoseconds) {
      std::this_thread::yield();
    }
  }
  return result == kSuccess ? nullptr : Lose(result, culprit);
}

// A collective waits on the GPU for the other ranks, and only an abort gets it off.
void Flights::WatchCollectives() {
  std::lock_guard lock(mutex_);
  for (const Flight& flight : active_) {
    for (const rt_command& command : CommandsOf(flight)) {
      if (command.type != RT_COMMAND_COLLECTIVE) continue;
      if (Channel* channel = Channel::From(command.collective.channel)) channel->Watch(CheckInterruption(*flight.run));
    }
  }
}

Status Flights::Lose(Result result, const rt_command* culprit) {
  std::lock_guard lock(mutex_);
  if (fault_) return fault_;
  std::string place = culprit ? NameOf(*culprit) : Suspects();
  fault_ = Fail(result == kIllegalAddress ? RT_OUT_OF_RANGE : RT_INTERNAL,
                "%s faulted with %s in %s; the device can run nothing more", gpu_.uri().c_str(),
                gpu_.vendor().Explain(result).c_str(), place.c_str());
  return fault_;
}

// A fault shows in every call that follows it, so it may be that of any run in flight.
std::string Flights::Suspects() const {
  std::unordered_set<std::string_view> seen;
  std::string names;
  for (const Flight& flight : active_) {
    for (const rt_command& command : CommandsOf(flight)) {
      if (command.type != RT_COMMAND_DISPATCH) continue;
      const char* name = command.dispatch.executable->exports[command.dispatch.ordinal].name;
      if (!seen.insert(name).second || seen.size() > kMaxNamedSuspects) continue;
      names += (names.empty() ? "" : ", ") + std::string(name);
    }
  }
  if (seen.empty()) return "work that has no kernel";
  if (seen.size() == 1) return "kernel " + names;
  if (seen.size() > kMaxNamedSuspects) names += ", ...";
  return "one of " + std::to_string(seen.size()) + " kernels (" + names + "), which the option " + kDriverName +
         "_launch_blocking tells apart";
}

}  // namespace rt::gpu
