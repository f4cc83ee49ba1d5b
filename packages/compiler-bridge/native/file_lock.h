#pragma once

#include <cstdint>

namespace rt::bridge {

// Locks one byte of an open file, without waiting, until the file is closed or the process ends. The lock belongs to
// the descriptor, so it also excludes other descriptors of this process. Returns 0, EAGAIN if it is held, or an errno.
int TryLockByte(int descriptor, int64_t offset, bool exclusive);

}  // namespace rt::bridge
