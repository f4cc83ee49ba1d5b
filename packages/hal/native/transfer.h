// Copies that the host makes, because no one device reaches both ends or because the source is a file.
#pragma once

#include <span>

#include "allocation.h"

namespace rt::hal {

// Both ends are pinned. The source gives the length.
struct Transfer {
  Range source;
  Range target;
};

// Large ones are shared among threads. Stops early as `run` says, where there is one.
Status RunTransfers(std::span<const Transfer> transfers, const rt_run* run);

}  // namespace rt::hal
