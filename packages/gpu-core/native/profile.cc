#include "profile.h"

#include <algorithm>

namespace rt::gpu {

Profile::~Profile() {
  for (Event event : events_) gpu_.vendor().DestroyEvent(event);
}

Status Profile::Mark() {
  Event event;
  RT_TRY(gpu_.Check(gpu_.vendor().CreateEvent(true, &event), "create an event"));
  events_.push_back(event);
  return gpu_.Check(gpu_.vendor().RecordEvent(event, stream_), "record an event");
}

Status Profile::Start() {
  // Taken first, so that no command seems to end later than it did.
  start_time_ = Now();
  return Mark();
}

Status Profile::MoveTo(const rt_command* command) {
  if (!commands_.empty()) {
    if (commands_.back() == command) return nullptr;
    RT_TRY(Mark());
  }
  if (!command) return nullptr;
  commands_.push_back(command);
  return Mark();
}

uint64_t Profile::TimeOf(Event event) const {
  float milliseconds = 0;
  gpu_.vendor().MillisecondsBetween(events_.front(), event, &milliseconds);
  return start_time_ + static_cast<uint64_t>(std::max(milliseconds, 0.0f) * 1e6);
}

void Profile::Report(rt_profiler* profiler) const {
  for (size_t i = 0; i < commands_.size(); i++) {
    uint64_t start = TimeOf(events_[2 * i + 1]);
    profiler->record(profiler, commands_[i], 0, start, std::max(start, TimeOf(events_[2 * i + 2])));
  }
}

}  // namespace rt::gpu
