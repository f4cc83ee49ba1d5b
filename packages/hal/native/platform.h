// What hal needs from the operating system.
#pragma once

#include <cstdint>
#include <functional>

#include "rt/clock.h"
#include "rt/object.h"

namespace rt::hal {

// Starts a thread that nobody joins, so that it may end up dropping the last reference to anything.
Status StartThread(const char* name, std::function<void()> body);

unsigned UsableCores();

// Says that all of some memory is about to be written, perhaps for the first time.
void ExpectWholeWrite(void* memory, uint64_t size);

}  // namespace rt::hal
