// The thread that has pools give back what they no longer use. It runs only while some pool holds memory.
#pragma once

#include <memory>

namespace rt::hal {

class Pool;

// Calls the pool's `TrimUnused` every few seconds, until that returns false. Returns false where there is no thread.
bool StartSweeping(std::weak_ptr<Pool> pool);

// Empties every pool that is being swept, for an allocation that failed. Returns whether there was one.
bool TrimSweptPools();

}  // namespace rt::hal
