// Streams and events.
#include <chrono>

#include "device.h"
#include "stream.h"

namespace standin {
namespace {

struct Event : Object {
  static constexpr const char* kKind = "event";
  bool keeps_time;
  Mark mark;
  std::chrono::steady_clock::time_point time;
};

void CreateEvent(hipHandle* result, unsigned flags) {
  auto event = std::make_shared<Event>();
  event->keeps_time = !(flags & hipEventDisableTiming);
  Publish(event, result);
}

void RequirePassed(const Mark& mark) {
  if (!mark.HasPassed()) Refuse(hipErrorNotReady);
  Synchronize(mark);
}

}  // namespace

HIP_API hipError_t hipStreamCreateWithFlags(hipHandle* result, unsigned flags) {
  return Call(__func__, [&] {
    if (flags & ~hipStreamNonBlocking) Misuse(hipErrorInvalidValue, Format("unknown flags %#x", flags));
    auto stream = std::make_shared<Stream>();
    stream->is_blocking = flags == 0;
    Publish(stream, result);
  });
}

HIP_API hipError_t hipStreamDestroy(hipHandle stream) {
  return Call(__func__, [&] { Withdraw<Stream>(stream)->Close(); });
}

HIP_API hipError_t hipStreamSynchronize(hipHandle stream) {
  return Call(__func__, [&] { Synchronize(FindStream(stream)->End()); });
}

HIP_API hipError_t hipStreamQuery(hipHandle stream) {
  return Call(__func__, [&] { RequirePassed(FindStream(stream)->End()); });
}

HIP_API hipError_t hipStreamWaitEvent(hipHandle stream, hipHandle event, unsigned flags) {
  return Call(__func__, [&] {
    if (flags != 0) Misuse(hipErrorInvalidValue, "the flags must be 0");
    FindStream(stream)->Enqueue({.after = {Find<Event>(event)->mark}});
  });
}

HIP_API hipError_t hipLaunchHostFunc(hipHandle stream, void (*function)(void*), void* argument) {
  return Call(__func__, [&] {
    if (!function) Misuse(hipErrorInvalidValue, "the function is null");
    const auto call_back = [=] {
      Unlocked unlocked;
      function(argument);
    };
    FindStream(stream)->Enqueue({.run = call_back});
  });
}

HIP_API hipError_t hipEventCreate(hipHandle* result) {
  return Call(__func__, [&] { CreateEvent(result, 0); });
}

HIP_API hipError_t hipEventCreateWithFlags(hipHandle* result, unsigned flags) {
  return Call(__func__, [&] { CreateEvent(result, flags); });
}

HIP_API hipError_t hipEventDestroy(hipHandle event) {
  return Call(__func__, [&] { Withdraw<Event>(event); });
}

HIP_API hipError_t hipEventRecord(hipHandle event_handle, hipHandle stream_handle) {
  return Call(__func__, [&] {
    const std::shared_ptr<Event> event = Find<Event>(event_handle);
    const std::shared_ptr<Stream> stream = FindStream(stream_handle);
    RequireDevice(*event, stream->device);
    if (!event->mark.HasPassed()) LogViolation("hipEventRecord: the event is recorded again while it is in flight");
    event->mark = stream->Enqueue({.run = [event] { event->time = std::chrono::steady_clock::now(); }});
  });
}

HIP_API hipError_t hipEventQuery(hipHandle event) {
  return Call(__func__, [&] { RequirePassed(Find<Event>(event)->mark); });
}

HIP_API hipError_t hipEventSynchronize(hipHandle event) {
  return Call(__func__, [&] {
    // A copy, as the event may be destroyed or recorded again during the wait.
    const Mark mark = Find<Event>(event)->mark;
    Synchronize(mark);
  });
}

HIP_API hipError_t hipEventElapsedTime(float* milliseconds, hipHandle start_handle, hipHandle end_handle) {
  return Call(__func__, [&] {
    const std::shared_ptr<Event> start = Find<Event>(start_handle);
    const std::shared_ptr<Event> end = Find<Event>(end_handle);
    RequireDevice(*end, start->device);
    for (const Event* event : {start.get(), end.get()}) {
      if (!event->keeps_time || !event->mark.stream) Misuse(hipErrorInvalidHandle, "the event has no time");
      RequirePassed(event->mark);
    }
    Required(milliseconds) = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  });
}

}  // namespace standin
