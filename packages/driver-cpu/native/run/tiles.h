// Runs commands in pieces. A tile is a dispatch's workgroup, or a block of a fill, an update or a copy.
#pragma once

#include <cstdint>

#include "device.h"
#include "loader/kernel_executable.h"

namespace rt::cpu {

inline KernelExecutable& KernelsOf(const rt_command& command) {
  return *static_cast<KernelExecutable*>(command.dispatch.executable);
}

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

 private:
  enum class Stop { kNone, kCancelled, kDeadline, kKernelFailed, kTooManyWorkgroups };

  Status Guard(void (*work)(void*), void* argument);
  bool RunWorkgroups(const Task& task, uint64_t first, uint64_t end, void* local_memory);
  bool RunWithLocalMemory(const Task& task, uint64_t first, uint64_t end);
  bool RunTransfer(const Task& task, uint64_t first, uint64_t end);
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
// CANCELLED or DEADLINE_EXCEEDED, where the run should not go on.
Status CheckInterruption(const rt_run& run);

}  // namespace rt::cpu
