#include "run/short_plan.h"

namespace rt::cpu {

ShortPlan::ShortPlan(const Device& device, const rt_plan& plan)
    : pointers_(plan.binding_count), lengths_(plan.binding_count) {
  for (const rt_command& command : std::span(plan.commands, plan.command_count)) {
    if (command.type == RT_COMMAND_BARRIER) continue;
    Step& step = steps_.emplace_back(Step{&command, nullptr, nullptr, {}});
    if (command.type != RT_COMMAND_DISPATCH) continue;

    const uint32_t* count = command.dispatch.workgroup_count;
    const KernelExecutable& executable = KernelsOf(command);
    const Kernel& kernel = executable.kernels[command.dispatch.ordinal];
    const bool is_one_workgroup = count[0] == 1 && count[1] == 1 && count[2] == 1;
    if (!is_one_workgroup || kernel.local_memory_size > 0 || executable.environment.imports) continue;
    step.kernel = &kernel;
    step.environment = &executable.environment;
    step.state = StateOf(device, command, count, pointers_.data() + command.first_binding,
                         lengths_.data() + command.first_binding);
  }
}

Status ShortPlan::Run(const Device& device, const rt_run& run) {
  SplitBindings({run.bindings, pointers_.size()}, pointers_.data(), lengths_.data());
  TileRunner runner(device, run);
  return runner.Guard([&] { runner.RunSteps(steps_); });
}

}  // namespace rt::cpu
