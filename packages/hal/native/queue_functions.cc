// The functions of src/native.ts for semaphores, queues and profiles.
#include "environment.h"
#include "platform.h"

namespace rt::hal {
namespace {

uint64_t ReadDeadline(BlockReader& reader) {
  constexpr double kLongest = 1e12;
  double milliseconds = reader.Number();
  return milliseconds >= 0 && milliseconds < kLongest ? Now() + uint64_t(milliseconds * 1e6) : 0;
}

template <typename Point>
Status ReadTimepoints(BlockReader& reader, std::vector<Point>* timepoints) {
  timepoints->resize(reader.Count(2));
  for (Point& timepoint : *timepoints) {
    auto* semaphore = reader.Required<Semaphore>();
    timepoint.value = reader.Size();
    if (semaphore) timepoint.timeline = semaphore->timeline;
  }
  return reader.Check();
}

Status CreateSemaphore(BlockCall& call) {
  uint32_t out = call.reader.Word();
  Ref<Semaphore> semaphore = Make<Semaphore>(call.environment.scheduler);
  semaphore->timeline->value = call.reader.Size();
  RT_TRY(call.reader.Check());
  ToSlot(call.environment.base, out, std::move(semaphore), sizeof(Timeline));
  return nullptr;
}

Status Signal(BlockCall& call) {
  auto* semaphore = call.reader.Required<Semaphore>();
  uint64_t value = call.reader.Size();
  RT_TRY(call.reader.Check());
  call.environment.scheduler->Signal({semaphore->timeline, value});
  return nullptr;
}

Status FailSemaphore(BlockCall& call) {
  char message[4096] = "";
  napi_get_value_string_utf8(call.env, call.argument, message, sizeof message, nullptr);
  auto* semaphore = call.reader.Required<Semaphore>();
  uint32_t code = call.reader.Word();
  RT_TRY(call.reader.Check());
  Status failure =
      ToStatus(Process().make_status(code > 0 && code <= RT_INCOMPATIBLE ? rt_code(code) : RT_UNKNOWN, message));
  call.environment.scheduler->Fail(*semaphore->timeline, std::move(failure));
  return nullptr;
}

Status Query(BlockCall& call) {
  auto* semaphore = call.reader.Required<Semaphore>();
  RT_TRY(call.reader.Check());
  uint64_t value = 0;
  call.ReturnError(call.environment.scheduler->Query(*semaphore->timeline, &value));
  call.Answer({double(value)});
  return nullptr;
}

template <auto kMethod>
Status ChangeWatch(BlockCall& call) {
  auto* semaphore = call.reader.Required<Semaphore>();
  uint64_t value = call.reader.Size();
  uint64_t ticket = call.reader.Size();
  RT_TRY(call.reader.Check());
  (*call.environment.scheduler.*kMethod)({semaphore->timeline, value}, ticket);
  return nullptr;
}

Status TakeDue(BlockCall& call) {
  call.Answer({double(call.environment.scheduler->TakeDue(call.environment.block.subspan(1)))});
  return nullptr;
}

Status IsBusy(BlockCall& call) {
  auto* device = call.reader.Required<Device>();
  RT_TRY(call.reader.Check());
  call.Answer({double(call.environment.scheduler->IsBusy(*device->queue))});
  return nullptr;
}

Status EndTurn(BlockCall& call) {
  auto* device = call.reader.Required<Device>();
  uint32_t lane = call.reader.Word();
  RT_TRY(call.reader.Check());
  call.environment.scheduler->EndTurn(*device->queue, lane);
  return nullptr;
}

Status CreateCancellation(BlockCall& call) {
  ToSlot(call.environment.base, call.reader.Word(), Make<Cancellation>());
  return nullptr;
}

Status Cancel(BlockCall& call) {
  auto* cancellation = call.reader.Required<Cancellation>();
  RT_TRY(call.reader.Check());
  call.environment.scheduler->Cancel(*cancellation->work);
  return nullptr;
}

// What `run` and `submit` both take.
struct WorkHeader {
  Device* device;
  Cancellation* cancellation;
};

Status ReadWork(BlockCall& call, Work& work, WorkHeader* header) {
  header->device = call.reader.Required<Device>();
  work.SetSpareTime(call.reader.Length());
  header->cancellation = call.reader.Optional<Cancellation>();
  const uint32_t* cancelled =
      header->cancellation ? &header->cancellation->work->is_cancelled : call.environment.scheduler->shutdown_flag();
  work.SetLimits(cancelled, ReadDeadline(call.reader));
  if (call.environment.recorder) work.SetRecorder(call.environment.recorder);
  return work.Decode(header->device, call.reader);
}

Status Run(BlockCall& call) {
  Work& work = call.environment.immediate_work;
  WorkHeader header;
  bool has_run = false;
  Status refusal = ReadWork(call, work, &header);
  Status failure;
  if (!refusal) failure = call.environment.scheduler->TryRun(*header.device->queue, work, &has_run);
  work.Release();
  call.ReturnError(failure);
  call.Answer({double(has_run)});
  return refusal;
}

Status Submit(BlockCall& call) {
  auto operation = std::make_unique<Operation>();
  WorkHeader header;
  RT_TRY(ReadWork(call, operation->work, &header));
  auto kind = WorkKind(call.reader.Word() & 0xff);
  RT_TRY(operation->work.SetKind(kind, call.reader.Optional<Allocation>()));
  operation->owner = std::max(call.reader.Word(), kCommonLane);
  operation->is_from_blocking_call = call.reader.Flag();
  RT_TRY(ReadTimepoints(call.reader, &operation->waits));
  RT_TRY(ReadTimepoints(call.reader, &operation->signals));
  operation->queue = header.device->queue;
  if (header.cancellation) operation->call = header.cancellation->work;
  Backlog backlog;
  RT_TRY(call.environment.scheduler->Submit(std::move(operation), &backlog));
  call.Answer({double(backlog.all), double(backlog.own)});
  return nullptr;
}

Status WaitFor(BlockCall& call) {
  uint64_t deadline = ReadDeadline(call.reader);
  std::vector<Timepoint> timepoints;
  RT_TRY(ReadTimepoints(call.reader, &timepoints));
  call.Answer({double(call.environment.scheduler->WaitFor(timepoints, deadline))});
  return nullptr;
}

Status WaitForRoom(BlockCall& call) {
  uint64_t deadline = ReadDeadline(call.reader);
  uint64_t backlog = call.reader.Size();
  call.Answer({double(call.environment.scheduler->WaitForRoom(backlog, deadline) == WaitOutcome::kSettled)});
  return nullptr;
}

Status ExpectProgress(BlockCall& call) {
  Environment& environment = call.environment;
  bool keep = environment.scheduler->Expect(call.reader.Flag());
  if (!environment.on_progress || keep == std::exchange(environment.keeps_node_alive, keep)) return nullptr;
  (keep ? napi_ref_threadsafe_function : napi_unref_threadsafe_function)(call.env, environment.on_progress);
  return nullptr;
}

Status StartProfile(BlockCall& call) {
  call.environment.recorder = std::make_shared<Recorder>();
  return nullptr;
}

Status TagPlan(BlockCall& call) {
  auto* plan = call.reader.Required<Plan>();
  uint32_t tag = call.reader.Word();
  RT_TRY(call.reader.Check());
  plan->tag = tag;
  return nullptr;
}

napi_value ToObject(napi_env env, const Recorder::Event& event) {
  napi_value object = nullptr;
  napi_value value = nullptr;
  napi_create_object(env, &object);
  napi_create_string_utf8(env, event.name.data(), event.name.size(), &value);
  napi_set_named_property(env, object, "name", value);
  const std::pair<const char*, double> numbers[] = {
      {"kind", int(event.kind)}, {"id", event.id},         {"tag", event.tag},   {"index", event.index},
      {"bytes", event.bytes},    {"device", event.device}, {"lane", event.lane}, {"start", event.start / 1e3},
      {"end", event.end / 1e3}};
  for (auto [name, number] : numbers) {
    napi_create_double(env, number, &value);
    napi_set_named_property(env, object, name, value);
  }
  return object;
}

Status StopProfile(BlockCall& call) {
  napi_create_array(call.env, &call.result);
  std::shared_ptr<Recorder> recorder = std::move(call.environment.recorder);
  if (!recorder) return nullptr;
  uint32_t index = 0;
  for (const Recorder::Event& event : recorder->Take())
    napi_set_element(call.env, call.result, index++, ToObject(call.env, event));
  return nullptr;
}

constexpr Function kQueueFunctions[] = {
    {"createSemaphore", CreateSemaphore},
    {"signal", Signal},
    {"fail", FailSemaphore},
    {"query", Query},
    {"watch", ChangeWatch<&Scheduler::Watch>},
    {"unwatch", ChangeWatch<&Scheduler::Unwatch>},
    {"takeDue", TakeDue},
    {"isBusy", IsBusy},
    {"endTurn", EndTurn},
    {"createCancellation", CreateCancellation},
    {"cancel", Cancel},
    {"run", Run},
    {"submit", Submit},
    {"wait", WaitFor},
    {"waitForRoom", WaitForRoom},
    {"expectProgress", ExpectProgress},
    {"startProfile", StartProfile},
    {"tagPlan", TagPlan},
    {"stopProfile", StopProfile},
};

}  // namespace

std::span<const Function> QueueFunctions() { return kQueueFunctions; }

}  // namespace rt::hal
