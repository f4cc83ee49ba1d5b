#include "run/tiles.h"

#include <algorithm>
#include <cstring>

#include "imports/kernel_call.h"
#include "platform/processor.h"
#include "platform/threads.h"
#include "run/faults.h"

namespace rt::cpu {
namespace {

constexpr uint32_t kNeverCancelled = 0;
// Under a deadline, the clock is read after each tile, or after more of them while they prove shorter than this.
constexpr uint64_t kClockNanoseconds = 50'000;
constexpr uint64_t kMaxTilesPerClockRead = 16;

void Fill(uint8_t* target, uint64_t length, uint64_t pattern, uint32_t pattern_length) {
  for (uint32_t bits = 8 * pattern_length; bits < 64; bits *= 2) {
    pattern = (pattern & ((uint64_t{1} << bits) - 1)) | pattern << bits;
  }
  if (pattern == (pattern & 0xff) * 0x0101010101010101) {
    memset(target, pattern & 0xff, length);
    return;
  }
  const uint64_t line[8] = {pattern, pattern, pattern, pattern, pattern, pattern, pattern, pattern};
  for (; length >= sizeof line; target += sizeof line, length -= sizeof line) memcpy(target, line, sizeof line);
  memcpy(target, line, length);
}

const char* NameOf(const rt_command& command) {
  return command.dispatch.executable->exports[command.dispatch.ordinal].name;
}

}  // namespace

bool Task::Resolve(const rt_command& resolved, const rt_run& run) {
  command = &resolved;
  bindings = run.bindings + resolved.first_binding;
  if (!is_dispatch()) {
    tiles = (target().length + kTransferTileBytes - 1) / kTransferTileBytes;
    return true;
  }
  const void* source = resolved.dispatch.workgroup_count;
  if (resolved.dispatch.is_indirect) source = bindings[resolved.binding_count - 1].host;
  memcpy(count, source, sizeof count);
  const bool overflows = __builtin_mul_overflow(uint64_t{count[0]} * count[1], count[2], &tiles);
  return !overflows && tiles >> 62 == 0 && (tiles == 0 || count[2] <= UINT16_MAX);
}

TileRunner::TileRunner(const Device& device, const rt_run& run)
    : device_(device),
      run_(run),
      cancelled_(run.cancelled ? run.cancelled : &kNeverCancelled),
      kernel_name_(Process().kernel_name_cell()),
      tiles_until_clock_(run.deadline ? 1 : UINT64_MAX) {}

Status TileRunner::Guard(void (*work)(void*), void* argument) {
  rt_fault fault;
  int result;
  {
    const KernelFloatMode mode(device_.settings.keeps_denormals);
    result = Process().run_guarded(work, argument, &fault);
  }
  __atomic_store_n(kernel_name_, nullptr, __ATOMIC_RELAXED);
  if (result == 0) return stop_ == Stop::kNone ? nullptr : Explain();
  if (result < 0) return NoStackForKernels();
  if (command_ && command_->type == RT_COMMAND_DISPATCH) return KernelFault(NameOf(*command_), fault);
  return Fail(RT_OUT_OF_RANGE, "a transfer touched invalid memory at %p", fault.address);
}

bool TileRunner::Resolve(Task& task, const rt_command& command) {
  command_ = &command;
  return task.Resolve(command, run_) || StopFor(Stop::kTooManyWorkgroups);
}

bool TileRunner::Run(const Task& task, uint64_t first_tile, uint64_t end_tile) {
  command_ = task.command;
  if (!task.is_dispatch()) return RunTransfer(task, first_tile, end_tile);
  if (KernelsOf(*command_).kernels[command_->dispatch.ordinal].local_memory_size > 0) {
    return RunWithLocalMemory(task, first_tile, end_tile);
  }
  return RunWorkgroups(task, first_tile, end_tile, nullptr);
}

inline bool TileRunner::MayGoOn() {
  if (__atomic_load_n(cancelled_, __ATOMIC_RELAXED)) [[unlikely]]
    return StopFor(Stop::kCancelled);
  return --tiles_until_clock_ > 0 || HasTimeLeft();
}

bool TileRunner::HasTimeLeft() {
  const uint64_t now = Now();
  if (now >= run_.deadline) return StopFor(Stop::kDeadline);
  const bool were_short = now - std::exchange(last_clock_, now) < kClockNanoseconds;
  clock_interval_ = were_short ? std::min(2 * clock_interval_, kMaxTilesPerClockRead) : 1;
  tiles_until_clock_ = clock_interval_;
  return true;
}

bool TileRunner::StopFor(Stop reason) {
  stop_ = reason;
  return false;
}

inline bool TileRunner::RunWorkgroup(const Kernel& kernel, const abi::Environment& environment,
                                     const abi::DispatchState& state, const abi::WorkgroupState& group) {
  if (!MayGoOn()) return false;
  kernel_result_ = kernel.function(&environment, &state, &group);
  return kernel_result_ == 0 || StopFor(Stop::kKernelFailed);
}

bool TileRunner::RunSteps(std::span<const Step> steps) {
  const abi::WorkgroupState first_group = {};
  for (const Step& step : steps) {
    if (!step.kernel) {
      Task task;
      if (!Resolve(task, *step.command) || !Run(task, 0, task.tiles)) return false;
      continue;
    }
    command_ = step.command;
    __atomic_store_n(kernel_name_, step.kernel->name, __ATOMIC_RELAXED);
    if (!RunWorkgroup(*step.kernel, *step.environment, step.state, first_group)) return false;
  }
  return true;
}

// The guarded stack is this thread's alone, is warm in its cache, and has room for the most that a kernel can ask for.
[[gnu::noinline]] bool TileRunner::RunWithLocalMemory(const Task& task, uint64_t first, uint64_t end) {
  constexpr size_t kAlignmentBits = 128 * 8, kSlack = 4096;
  const uint32_t size = KernelsOf(*command_).kernels[command_->dispatch.ordinal].local_memory_size;
  return RunWorkgroups(task, first, end, __builtin_alloca_with_align(size + kSlack, kAlignmentBits));
}

bool TileRunner::RunWorkgroups(const Task& task, uint64_t first, uint64_t end, void* local_memory) {
  const auto& dispatch = task.command->dispatch;
  const KernelExecutable& executable = KernelsOf(*task.command);
  const Kernel& kernel = executable.kernels[dispatch.ordinal];
  const abi::Environment& environment = executable.environment;
  __atomic_store_n(kernel_name_, kernel.name, __ATOMIC_RELAXED);

  void* pointers[UINT8_MAX];
  size_t lengths[UINT8_MAX];
  const abi::DispatchState state = StateOf(device_, *task.command, task.count, pointers, lengths);
  SplitBindings({task.bindings, state.binding_count}, pointers, lengths);
  abi::WorkgroupState group = {};
  group.local_memory = local_memory;
  group.local_memory_size = kernel.local_memory_size;
  if (first > 0) {
    const uint64_t row = first / state.count_x;
    group.x = first % state.count_x;
    group.y = row % state.count_y;
    group.z = row / state.count_y;
  }
  if (environment.imports) [[unlikely]] {
    kernel_call.dispatch = &state;
    kernel_call.stack_end = local_memory ? static_cast<uint8_t*>(local_memory) + kernel.local_memory_size
                                         : reinterpret_cast<const uint8_t*>(&state);
  }

  for (uint64_t left = end - first; left > 0; left--) {
    if (!RunWorkgroup(kernel, environment, state, group)) return false;
    if (++group.x < state.count_x) continue;
    group.x = 0;
    if (++group.y < state.count_y) continue;
    group.y = 0;
    group.z++;
  }
  return true;
}

bool TileRunner::RunTransfer(const Task& task, uint64_t first, uint64_t end) {
  // Long enough for the C library's fastest copies, and short enough to notice a cancellation.
  constexpr uint64_t kStepBytes = 16 << 20;
  __atomic_store_n(kernel_name_, nullptr, __ATOMIC_RELAXED);
  const rt_command& command = *task.command;
  const uint64_t end_offset = std::min(end * Task::kTransferTileBytes, task.target().length);
  for (uint64_t offset = first * Task::kTransferTileBytes; offset < end_offset; offset += kStepBytes) {
    if (!MayGoOn()) return false;
    uint8_t* target = task.target().host + offset;
    const uint64_t length = std::min(kStepBytes, end_offset - offset);
    if (command.type == RT_COMMAND_FILL) {
      Fill(target, length, command.fill.pattern, command.fill.pattern_length);
    } else {
      memmove(target, (command.type == RT_COMMAND_COPY ? task.bindings[0].host : command.update.data) + offset, length);
    }
  }
  return true;
}

Status TileRunner::Explain() const {
  if (stop_ == Stop::kCancelled) return Cancelled();
  if (stop_ == Stop::kDeadline) return PastDeadline();
  if (stop_ == Stop::kKernelFailed) {
    if (const std::string reason = std::exchange(kernel_call.failure, {}); !reason.empty()) {
      if (const rt_code code = std::exchange(kernel_call.code, RT_OK)) return Fail(code, "%s", reason.c_str());
      return Fail(RT_ABORTED, "kernel %s failed, as its import %s", NameOf(*command_), reason.c_str());
    }
    return Fail(RT_ABORTED, "kernel %s, or a function that it imports, reported failure %d", NameOf(*command_),
                kernel_result_);
  }
  Task task;
  task.Resolve(*command_, run_);
  return TooManyWorkgroups(task);
}

Status TooManyWorkgroups(const Task& task) {
  return Fail(RT_OUT_OF_RANGE,
              "kernel %s was dispatched on %ux%ux%u workgroups, but a CPU takes at most 65535 in the third dimension "
              "and 2^62 in all",
              NameOf(*task.command), task.count[0], task.count[1], task.count[2]);
}

}  // namespace rt::cpu
