#pragma once

#include "rt/base.h"

namespace rt {

extern const rt_process kProcess;

}  // namespace rt
