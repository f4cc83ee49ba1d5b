#include <execinfo.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>

#include "backtrace.h"

namespace rt::tools {
namespace {

// What a frame pointer points at.
struct FrameRecord {
  const FrameRecord* caller;
  const char* return_address;
};

struct Registers {
  const void* instruction;
  const FrameRecord* frame;
};

Registers RegistersOf(const void* context) {
  const mcontext_t& machine = static_cast<const ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  const auto [instruction, frame] = std::pair(machine.gregs[REG_RIP], machine.gregs[REG_RBP]);
#else
  const auto [instruction, frame] = std::pair(machine.pc, machine.regs[29]);
#endif
  return {reinterpret_cast<const void*>(instruction), reinterpret_cast<const FrameRecord*>(frame)};
}

Callers ByUnwindTables(const void* interrupted) {
  void* frames[kMaxCallers];
  void** const end = frames + backtrace(frames, kMaxCallers);
  Callers callers;
  // The frames up to the interrupted one are the handler's own.
  for (void** frame = std::find(frames, end, interrupted); frame != end && ++frame != end;) {
    callers.addresses[callers.count++] = static_cast<const char*>(*frame);
  }
  return callers;
}

// Memory is read through a pipe, so that a wild pointer is an error and not a second fault.
Callers ByFramePointers(const FrameRecord* frame) {
  Callers callers;
  int ends[2];
  if (pipe(ends) != 0) return callers;
  FrameRecord record;
  while (callers.count < kMaxCallers && write(ends[1], frame, sizeof record) == sizeof record &&
         read(ends[0], &record, sizeof record) == sizeof record && record.return_address) {
    callers.addresses[callers.count++] = record.return_address;
    frame = record.caller;
  }
  close(ends[0]);
  close(ends[1]);
  return callers;
}

}  // namespace

void PrepareBacktraces() {
  void* frame;
  backtrace(&frame, 1);
}

const void* InterruptedAddress(const void* context) { return RegistersOf(context).instruction; }

Callers FindCallers(const void* context) {
  const Registers registers = RegistersOf(context);
  // Kernels and compiled JavaScript have frame pointers but no unwind tables. System libraries are the other way round.
  const Callers unwound = ByUnwindTables(registers.instruction);
  return unwound.count > 0 ? unwound : ByFramePointers(registers.frame);
}

}  // namespace rt::tools
