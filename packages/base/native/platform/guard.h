// Runs code whose faults become results.
#pragma once

#include "rt/base.h"

namespace rt {

int RunGuarded(void (*work)(void*), void* argument, rt_fault* fault);

// For the signal handler. Where this thread is in `RunGuarded`, makes that return once the handler does.
bool AbandonGuardedWork(int signal, void* address, void* context);

}  // namespace rt
