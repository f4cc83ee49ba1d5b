// Runs a plan from its first command to its last, on the calling thread and whatever workers are worth using.
#pragma once

#include "device.h"

namespace rt::cpu {

Status RunPlan(Device& device, const rt_run& run);
bool IsQuick(const rt_run& run, uint64_t nanoseconds);
void ForgetPlan(rt_plan& plan);

}  // namespace rt::cpu
