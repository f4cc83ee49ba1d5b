// Runs commands in pieces. A tile is a dispatch's workgroup, or a block of a fill, an update or a copy.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "device.h"
#include "loader/kernel_executable.h"
#include "rt/interruption.h"

namespace rt::cpu {

inline KernelExecutable& KernelsOf(const rt_command& command) {
  return *static_cast<KernelExecutable*>(command.dispatch.executable);
}

// Those that the kernel gets: an indirect dispatch has one more.
inline uint8_t KernelBindingCount(const rt_command& command) {
  return std::min<uint32_t>(command.binding_count - (command.dispatch.is_indirect ? 1 : 0), UINT8_MAX);
}

inline void SplitBindings(std::span<const rt_binding> bindings, void** pointers, size_t* lengths) {
  for (const rt_binding& binding : bindings) {
    *pointers++ = reinterpret_cast<void*>(binding.address);
    *lengths++ = binding.length;
  }
}

inline abi::DispatchState StateOf(const Device& device, const rt_command& command, const uint32_t count[3],
                                  void* const* pointers, const size_t* lengths) {
  return {
      .size_x = 1,
      .size_y = 1,
      .size_z = 1,
      .constant_count = static_cast<uint16_t>(command.dispatch.constant_count),
      .count_x = count[0],
      .count_y = count[1],
      .count_z = static_cast<uint16_t>(count[2]),
      .max_concurrent = static_cast<uint8_t>(device.settings.threads),
      .binding_count = KernelBindingCount(command),
      .constants = command.dispatch.constants,
      .bindings = pointers,
      .binding_lengths = lengths,
  };
}

// A command to run whole. With a `kernel`, it is one workgroup that needs nothing but these arguments.
struct Step {
  const rt_command* command;
  const Kernel* kernel;
  const abi::Environment* environment;
  abi::DispatchState state;
};

// A command with its ranges and size for one run.
struct Task {
  static constexpr uint64_t kTransferTileBytes = 32 << 10;

  // Returns false where a dispatch has more workgroups than a kernel can count.
  bool Resolve(const rt_command& resolved, const rt_run& run);
  bool is_dispatch() const { return command->type == RT_COMMAND_DISPATCH; }
  // Of a fill, an update or a copy.
  const rt_binding& target() const { return bindings[command->binding_count - 1]; }

  const rt_command* command;
  const rt_binding* bindings;
  uint64_t tiles;
  uint32_t count[3];
};

// One thread's place in a run. It lies outside the guarded stack, so it tells what went wrong after a fault too.
class TileRunner {
 public:
  TileRunner(const Device& device, const rt_run& run);
  TileRunner(const TileRunner&) = delete;

  // Calls `work` under the guard and in the kernels' floating-point mode. Its frames must own nothing.
  template <typename Work>
  Status Guard(Work work) {
    return Guard([](void* argument) { (*static_cast<Work*>(argument))(); }, &work);
  }

  // Only under `Guard`. These return false where the run must stop, and `Guard` then says why.
  bool Resolve(Task& task, const rt_command& command);
  bool Run(const Task& task, uint64_t first_tile, uint64_t end_tile);
  bool RunSteps(std::span<const Step> steps);

 private:
  enum class Stop { kNone, kCancelled, kDeadline, kKernelFailed, kTooManyWorkgroups };

  Status Guard(void (*work)(void*), void* argument);
  bool RunWorkgroups(const Task& task, uint64_t first, uint64_t end, void* local_memory);
  bool RunWithLocalMemory(const Task& task, uint64_t first, uint64_t end);
  bool RunTransfer(const Task& task, uint64_t first, uint64_t end);
  bool RunWorkgroup(const Kernel& kernel, const abi::Environment& environment, const abi::DispatchState& state,
                    const abi::WorkgroupState& group);
  bool MayGoOn();
  bool HasTimeLeft();
  bool StopFor(Stop reason);
  Status Explain() const;

  const Device& device_;
  const rt_run& run_;
  const uint32_t* const cancelled_;
  const char** const kernel_name_;
  const rt_command* command_ = nullptr;
  uint64_t tiles_until_clock_;
  uint64_t clock_interval_ = 1;
  uint64_t last_clock_ = 0;
  Stop stop_ = Stop::kNone;
  int kernel_result_ = 0;
};

Status TooManyWorkgroups(const Task& task);

}  // namespace rt::cpu
