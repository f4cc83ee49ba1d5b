// What the pool needs from the operating system.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "rt/clock.h"

namespace rt::cpu {

// Starts a thread that nobody joins, and that takes no signal meant for the process. Under a limit on
// memory it refuses, rather than take what Node needs.
bool StartThread(void* (*body)(void*), void* argument);
void NameThisThread(const char* name);
void YieldProcessor();

int CurrentThread();
// -1 where it is not known.
int CurrentProcessor();
// Moves a thread to a processor that it may use and that is not `taken`, without binding it there. False where it
// cannot.
bool MoveThread(int thread, std::span<const int> taken);

// May return early.
void SleepWhileEqual(const std::atomic<uint32_t>& word, uint32_t value);
void WakeSleeper(const std::atomic<uint32_t>& word);

}  // namespace rt::cpu
