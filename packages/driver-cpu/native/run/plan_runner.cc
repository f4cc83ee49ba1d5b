#include "run/plan_runner.h"

#include <span>

#include "platform/threads.h"
#include "run/short_plan.h"
#include "run/stage.h"

namespace rt::cpu {
namespace {

// One run in this many measures its settled dispatches again.
constexpr uint32_t kRunsPerMeasurement = 16;
// Where a transfer faults its pages in.
constexpr float kSlowTransferNanosecondsPerByte = 0.5f;

// What the last run of a reusable plan showed. It holds while the bindings keep their sizes.
struct PlanHistory {
  uint64_t binding_bytes = 0;
  uint64_t nanoseconds = 0;
  float expected_nanoseconds = 0;
  // Set where every stage is known to be short, so that the next run need not look at costs.
  std::unique_ptr<ShortPlan> short_plan;
};

std::span<const rt_command> CommandsOf(const rt_run& run) { return {run.plan->commands, run.plan->command_count}; }

uint64_t BindingBytes(const rt_run& run) {
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < run.plan->binding_count; i++) bytes += run.bindings[i].length;
  return bytes;
}

const PlanHistory* HistoryOf(const rt_run& run) {
  const auto* history = static_cast<const PlanHistory*>(run.plan->driver_state);
  return history && history->binding_bytes == BindingBytes(run) ? history : nullptr;
}

// Collectives and foreign kernels wait and take locks, so they run outside the guard.
bool IsForeign(const rt_command& command) {
  if (command.type != RT_COMMAND_DISPATCH) return command.type == RT_COMMAND_COLLECTIVE;
  return static_cast<const Executable*>(command.dispatch.executable)->run_dispatch != nullptr;
}

bool HasKnownSize(const rt_command& command) {
  return !IsForeign(command) && !(command.type == RT_COMMAND_DISPATCH && command.dispatch.is_indirect);
}

DispatchShape ShapeOf(const rt_command& command, const rt_run& run) {
  return DispatchShape::Of(command, run.bindings + command.first_binding, command.dispatch.workgroup_count);
}

// A kernel's time can depend on its data, which only the clock shows.
bool TookTooLong(uint64_t nanoseconds, float expected) { return nanoseconds > 3 * expected + 100'000; }

void DoubtCosts(const rt_run& run) {
  for (const rt_command& command : CommandsOf(run)) {
    if (command.type != RT_COMMAND_DISPATCH || IsForeign(command)) continue;
    Task task;
    task.Resolve(command, run);
    KernelsOf(command).costs->Doubt(DispatchShape::Of(command, task.bindings, task.count));
  }
}

bool DrawMeasurement(Device& device) {
  device.random_state = device.random_state * 1664525 + 1013904223;
  return (device.random_state >> 16) % kRunsPerMeasurement == 0;
}

class PlanRunner {
 public:
  PlanRunner(Device& device, const rt_run& run)
      : device_(device),
        run_(run),
        next_(run.plan->commands),
        end_(next_ + run.plan->command_count),
        runner_(device, run),
        issuer_(device.settings.threads, device.settings.spin_nanoseconds, device.demand),
        stage_(device, run, DrawMeasurement(device)) {}

  Status Run() {
    while (next_ < end_) {
      if (IsForeign(*next_)) {
        has_known_size = false;
        RT_TRY(RunForeign(*next_++));
        continue;
      }
      bool is_shared = false;
      RT_TRY(runner_.Guard([&] { is_shared = RunUntilShared(); }));
      if (is_shared) RT_TRY(stage_.RunShared(issuer_));
    }
    return nullptr;
  }

  float expected_nanoseconds = 0;
  bool is_settled = true;
  bool is_all_short = true;
  bool has_known_size = true;

 private:
  // Runs stages on this thread until one is for the pool. Returns whether one was.
  bool RunUntilShared() {
    while (next_ < end_ && !IsForeign(*next_) && GatherStage()) {
      expected_nanoseconds += stage_.nanoseconds();
      is_settled &= stage_.is_settled();
      if (stage_.is_long()) {
        is_all_short = false;
        if (stage_.Lease(issuer_)) return true;
      }
      if (!stage_.RunAlone(runner_)) break;
    }
    return false;
  }

  bool GatherStage() {
    stage_.Clear();
    while (next_ < end_ && !stage_.is_full() && !IsForeign(*next_)) {
      const rt_command& command = *next_++;
      if (command.type == RT_COMMAND_BARRIER) break;
      Task task;
      if (!runner_.Resolve(task, command)) return false;
      has_known_size &= HasKnownSize(command);
      stage_.Add(task);
    }
    return true;
  }

  Status RunForeign(const rt_command& command) {
    RT_TRY(CheckInterruption(run_));
    const uint64_t start = run_.profiler ? Now() : 0;
    RT_TRY(command.type == RT_COMMAND_COLLECTIVE ? RunCollective(command) : RunForeignDispatch(command));
    if (run_.profiler) run_.profiler->record(run_.profiler, &command, 0, start, Now());
    return nullptr;
  }

  Status RunCollective(const rt_command& command) {
    const auto& [channel, operation, parameter, element_count] = command.collective;
    if (!channel->run_on_host) {
      return Fail(RT_INVALID_ARGUMENT, "a CPU device cannot run a collective on a channel that a GPU driver made");
    }
    const rt_binding* bindings = run_.bindings + command.first_binding;
    return ToStatus(
        channel->run_on_host(channel, operation, parameter, bindings[0].host, bindings[1].host, element_count, &run_));
  }

  Status RunForeignDispatch(const rt_command& command) {
    Task task;
    if (!task.Resolve(command, run_)) return TooManyWorkgroups(task);
    if (task.tiles == 0) return nullptr;
    auto* executable = static_cast<Executable*>(command.dispatch.executable);
    return executable->run_dispatch(executable, &run_, &command, task.bindings, KernelBindingCount(command), task.count,
                                    device_.settings.threads);
  }

  const Device& device_;
  const rt_run& run_;
  const rt_command* next_;
  const rt_command* const end_;
  TileRunner runner_;
  Issuer issuer_;
  Stage stage_;
};

Status RunInStages(Device& device, const rt_run& run) {
  const uint64_t start = Now();
  PlanRunner runner(device, run);
  Status failure = runner.Run();
  const uint64_t nanoseconds = Now() - start;

  // Unsettled dispatches were just measured, and a foreign command's time is not in the estimate.
  const bool is_comparable = runner.has_known_size && (runner.is_settled || failure);
  const bool is_surprise = is_comparable && TookTooLong(nanoseconds, runner.expected_nanoseconds);
  if (is_surprise) DoubtCosts(run);
  if (failure || !runner.has_known_size || !run.plan->is_reusable) {
    ForgetPlan(*run.plan);
    return failure;
  }
  // Compiled programs call many plans reusable that they run only once.
  const bool has_run_before = run.plan->driver_state != nullptr;
  const bool is_short = has_run_before && runner.is_all_short && runner.is_settled && !is_surprise && !run.profiler;
  if (!run.plan->driver_state) run.plan->driver_state = new PlanHistory;
  *static_cast<PlanHistory*>(run.plan->driver_state) = {
      .binding_bytes = BindingBytes(run),
      .nanoseconds = nanoseconds,
      .expected_nanoseconds = runner.expected_nanoseconds,
      .short_plan = is_short ? std::make_unique<ShortPlan>(device, *run.plan) : nullptr,
  };
  return nullptr;
}

}  // namespace

Status RunPlan(Device& device, const rt_run& run) {
  const PlanHistory* known = HistoryOf(run);
  if (!known || !known->short_plan || run.profiler) return RunInStages(device, run);

  const uint64_t start = Now();
  Status failure = known->short_plan->Run(device, run);
  auto& history = *static_cast<PlanHistory*>(run.plan->driver_state);
  history.nanoseconds = Now() - start;
  if (TookTooLong(history.nanoseconds, history.expected_nanoseconds)) {
    history.short_plan = nullptr;
    DoubtCosts(run);
  }
  return failure;
}

bool IsQuick(const rt_run& run, uint64_t nanoseconds) {
  if (const PlanHistory* history = HistoryOf(run)) return history->nanoseconds <= nanoseconds;
  float bound = 0;
  for (const rt_command& command : CommandsOf(run)) {
    if (command.type == RT_COMMAND_BARRIER) continue;
    if (!HasKnownSize(command)) return false;
    if (command.type == RT_COMMAND_DISPATCH) {
      const DispatchShape shape = ShapeOf(command, run);
      if (shape.workgroups > 0) bound += KernelsOf(command).costs->Bound(shape);
    } else {
      const rt_binding& target = run.bindings[command.first_binding + command.binding_count - 1];
      bound += target.length * kSlowTransferNanosecondsPerByte;
    }
    if (!(bound <= nanoseconds)) return false;
  }
  return true;
}

void ForgetPlan(rt_plan& plan) {
  if (plan.driver_state) delete static_cast<PlanHistory*>(std::exchange(plan.driver_state, nullptr));
}

}  // namespace rt::cpu
