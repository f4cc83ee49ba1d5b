// The stack of a thread that a signal interrupted. `context` is the handler's third argument.
#pragma once

namespace rt::tools {

inline constexpr int kMaxCallers = 48;

// Return addresses, innermost first.
struct Callers {
  const char* addresses[kMaxCallers];
  int count = 0;
};

// Loads the unwinder, which a signal handler must not do.
void PrepareBacktraces();

const void* InterruptedAddress(const void* context);

Callers FindCallers(const void* context);

}  // namespace rt::tools
