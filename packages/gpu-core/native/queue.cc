#include "queue.h"

#include <algorithm>
#include <cstring>

#include "channel.h"

namespace rt::gpu {
namespace {

// What one command costs to enqueue, or to build into a graph, at about the worst.
constexpr uint64_t kCommandNanoseconds = 8'000;
// Vendors make the caller wait once they hold about a thousand launches.
constexpr uint64_t kLongestQuickBacklog = 1024;

// A plan's driver state is no pointer, but how long its last typical issue took. 0 is for unknown.
uint64_t IssueNanoseconds(rt_plan* plan) {
  return reinterpret_cast<uintptr_t>(__atomic_load_n(&plan->driver_state, __ATOMIC_RELAXED));
}

void SetIssueNanoseconds(rt_plan* plan, uint64_t nanoseconds) {
  __atomic_store_n(&plan->driver_state, reinterpret_cast<void*>(nanoseconds), __ATOMIC_RELAXED);
}

bool MayWait(const rt_command& command) {
  return command.type == RT_COMMAND_COLLECTIVE || (command.type == RT_COMMAND_DISPATCH && command.dispatch.is_indirect);
}

// Collectives with no barrier between them must start together, as ranks may have them in different orders.
size_t CollectiveGroupLength(std::span<const Step> steps) {
  size_t length = 1;
  while (length < steps.size() && steps[length].shape.kind == StepKind::kCollective &&
         !steps[length].shape.follows_barrier) {
    length++;
  }
  return length;
}

Status FirstFailedCheck(const Flight& flight) {
  for (uint32_t offset : flight.reports) {
    const char* report = reinterpret_cast<const char*>(flight.payload.host) + offset;
    if (report[0] != 0) return Fail(static_cast<rt_code>(report[0]), "%.*s", int{kReportLength - 1}, report + 1);
  }
  return nullptr;
}

}  // namespace

Queue::Queue(const rt_device* device, const Gpu& gpu, Transfers& transfers, QueueOptions options)
    : device_(device), gpu_(gpu), transfers_(transfers), options_(options), flights_(gpu), graphs_(gpu) {}

Queue::~Queue() {
  if (stream_) gpu_.vendor().DestroyStream(stream_);
}

Status Queue::Open() {
  Stream stream;
  RT_TRY(gpu_.Check(gpu_.vendor().CreateStream(&stream), "create a stream"));
  stream_ = stream;
  return nullptr;
}

bool Queue::IsQuick(const rt_run& run, uint64_t nanoseconds) const {
  if (run.profiler || options_.is_blocking || flights_.backlog() > kLongestQuickBacklog) return false;
  uint64_t estimate = 0;
  for (const rt_command& command : std::span(run.plan->commands, run.plan->command_count)) {
    if (MayWait(command)) return false;
    if (command.type != RT_COMMAND_BARRIER) estimate += kCommandNanoseconds;
  }
  uint64_t measured = IssueNanoseconds(run.plan);
  return estimate <= nanoseconds || (measured > 0 && measured <= nanoseconds);
}

Status Queue::Issue(rt_run* run) {
  RT_TRY(CheckInterruption(*run));
  RT_TRY(list_.Lower(device_, *run));
  Flight* flight;
  RT_TRY(flights_.Begin(run, &flight));
  if (Status failure = Start(*flight)) {
    // Calls fail after a fault, and then the fault is the better story.
    Status fault = Drain(*flight);
    flights_.End(flight);
    return fault ? fault : failure;
  }
  if (run->plan->is_reusable) SetIssueNanoseconds(run->plan, is_typical_ ? Now() - flight->start_time : 0);
  run->driver_state = flight;
  return nullptr;
}

Status Queue::Start(Flight& flight) {
  if (std::span<const uint8_t> payload = list_.payload(); !payload.empty()) {
    RT_TRY(flights_.ReservePayload(flight, payload.size()));
    std::memcpy(flight.payload.host, payload.data(), payload.size());
    list_.PlacePayload(flight.payload.address);
  }
  flight.reports.assign(list_.reports().begin(), list_.reports().end());
  is_typical_ = !flight.run->profiler && !options_.is_blocking;
  RT_TRY(is_typical_ ? EnqueueSegments(flight) : EnqueueOneByOne(flight));
  return gpu_.Check(gpu_.vendor().RecordEvent(flight.event, stream_), "record an event");
}

Status Queue::EnqueueSegments(Flight& flight) {
  std::span<const Step> steps = list_.steps();
  for (size_t position = 0, length; position < steps.size(); position += length) {
    if (position > 0) RT_TRY(CheckInterruption(*flight.run));
    std::span<const Step> rest = steps.subspan(position);
    if (rest[0].shape.kind == StepKind::kCollective) {
      length = CollectiveGroupLength(rest);
      RT_TRY(EnqueueCollectives(flight, rest.first(length)));
      continue;
    }
    length = SegmentLength(rest, position);
    Replay replay = Replay::kDeclined;
    if (options_.uses_graphs) {
      GraphCache::Serials serials = {flight.serial, flights_.ended_serial()};
      Result result = graphs_.Enqueue(list_, {rest.first(length), position}, stream_, serials, &replay);
      RT_TRY(gpu_.Check(result, "launch a graph"));
    }
    if (replay == Replay::kDone) continue;
    if (replay == Replay::kFirstSight) is_typical_ = false;
    length = std::max<size_t>(length, 1);
    for (const Step& step : rest.first(length)) RT_TRY(EnqueueStep(flight, step));
  }
  return nullptr;
}

Status Queue::EnqueueOneByOne(Flight& flight) {
  RT_TRY(Drain(flight));
  if (flight.run->profiler) RT_TRY(flight.profile.emplace(gpu_, stream_).Start());
  std::span<const Step> rest = list_.steps();
  for (size_t length; !rest.empty(); rest = rest.subspan(length)) {
    RT_TRY(CheckInterruption(*flight.run));
    if (flight.profile) RT_TRY(flight.profile->MoveTo(rest[0].command));
    bool is_collective = rest[0].shape.kind == StepKind::kCollective;
    length = is_collective ? CollectiveGroupLength(rest) : 1;
    RT_TRY(is_collective ? EnqueueCollectives(flight, rest.first(length)) : EnqueueStep(flight, rest[0]));
    if (options_.is_blocking) RT_TRY(Drain(flight, rest[0].command));
  }
  return flight.profile ? flight.profile->MoveTo(nullptr) : nullptr;
}

Status Queue::EnqueueStep(Flight& flight, const Step& step) {
  const rt_binding* bindings = flight.run->bindings + step.command->first_binding;
  uint64_t* words = list_.words(step);
  if (step.shape.kind == StepKind::kIndirectLaunch) {
    RT_TRY(Drain(flight));
    RT_TRY(ReadGrid(bindings[step.command->binding_count - 1], words));
    if (words[0] == 0 || words[1] == 0 || words[2] == 0) return nullptr;
  }
  Result result = list_.Visit(step, [&](const auto& operation) { return gpu_.vendor().Enqueue(stream_, operation); });
  if (result == kSuccess) return nullptr;
  std::string action = "start " + NameOf(*step.command);
  if (step.kernel) {
    auto text = [](const auto& size) {
      return std::to_string(size[0]) + "x" + std::to_string(size[1]) + "x" + std::to_string(size[2]);
    };
    action += " with " + text(words) + " workgroups of " + text(step.kernel->block) + " threads";
  }
  return VendorFailure(gpu_.vendor(), result, gpu_.uri(), action);
}

Status Queue::EnqueueCollectives(const Flight& flight, std::span<const Step> steps) {
  std::vector<const rt_command*> commands;
  for (const Step& step : steps) commands.push_back(step.command);
  return Channel::EnqueueGroup(gpu_, stream_, commands, flight.run->bindings);
}

Status Queue::ReadGrid(const rt_binding& counts, uint64_t* grid) {
  uint32_t read[3];
  if (counts.host) {
    std::memcpy(read, counts.host, sizeof read);
  } else {
    RT_TRY(transfers_.Download(reinterpret_cast<uint8_t*>(read), counts.address, sizeof read));
  }
  std::copy_n(read, 3, grid);
  return nullptr;
}

// Waits until the stream is empty. It fails only for a fault.
Status Queue::Drain(Flight& flight, const rt_command* culprit) {
  if (gpu_.vendor().RecordEvent(flight.event, stream_) == kSuccess) {
    bool ended;
    return flights_.Await(flight, UINT64_MAX, &ended, culprit);
  }
  Result result = gpu_.vendor().SynchronizeStream(stream_);
  return result == kSuccess ? nullptr : flights_.Lose(result, culprit);
}

Status Queue::Finish(rt_run* run, uint64_t nanoseconds, bool* ended) {
  auto* flight = static_cast<Flight*>(run->driver_state);
  Status failure = flights_.Await(*flight, nanoseconds, ended);
  if (!*ended) return nullptr;
  if (failure) {
    // The run's memory is free for other uses as soon as this returns.
    gpu_.vendor().SynchronizeStream(stream_);
  } else if (!(failure = Channel::FailureOf(*run->plan))) {
    if (flight->profile) flight->profile->Report(run->profiler);
    failure = FirstFailedCheck(*flight);
  }
  flights_.End(flight);
  return failure;
}

}  // namespace rt::gpu
