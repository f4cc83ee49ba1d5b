// Which kernel each thread is running, for crash reports.
#pragma once

#include <cstddef>

namespace rt {

const char** KernelNameCell();
size_t RunningKernels(const char** names, size_t most);

}  // namespace rt
