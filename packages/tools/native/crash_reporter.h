// Says on stderr why the process is dying, and what it was doing.
#pragma once

#include <cstddef>

#include "rt/base.h"

namespace rt::tools {

inline constexpr size_t kMaxActivityBytes = 512;

// Handlers that were there before keep the signals that they can recover from. A second call does nothing.
void InstallCrashReporter(const rt_process* process);

// What follows "while" in a report, such as "calling module.main".
void SetActivity(const char* text);

}  // namespace rt::tools
