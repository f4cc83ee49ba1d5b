#pragma once

#include <vector>

#include "gpu.h"

namespace rt::gpu {

// Times the commands of one run, with an event before and after each.
class Profile {
 public:
  Profile(const Gpu& gpu, Stream stream) : gpu_(gpu), stream_(stream) {}
  Profile(const Profile&) = delete;
  ~Profile();

  // Ties the GPU's clock to the host's. The stream must be empty.
  Status Start();
  // Ends the command before this one, if any. `command` is null after the last.
  Status MoveTo(const rt_command* command);
  // Once the run has ended.
  void Report(rt_profiler* profiler) const;

 private:
  Status Mark();
  uint64_t TimeOf(Event event) const;

  const Gpu& gpu_;
  Stream stream_;
  uint64_t start_time_ = 0;
  // The start's event, then two for each command.
  std::vector<Event> events_;
  std::vector<const rt_command*> commands_;
};

}  // namespace rt::gpu
