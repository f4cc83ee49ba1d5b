// The rules of each command, which let drivers trust what they are given.
#pragma once

#include "plan.h"

namespace rt::hal {

// The kernel exists on this device, and gets all that it reads.
Status CheckDispatch(const rt_command& command, const Device& device);

// Whether `CheckRanges` has more to check than that each range lies in its buffer.
inline bool HasRangeRules(const rt_command& command) {
  return command.type == RT_COMMAND_DISPATCH ? command.dispatch.is_indirect : command.type != RT_COMMAND_BARRIER;
}

Status CheckRanges(const rt_command& command, std::span<const PlannedRange> ranges, std::span<const Range> sources);

Status CheckCollective(const rt_command& command, const Range& send, const Range& receive);

}  // namespace rt::hal
