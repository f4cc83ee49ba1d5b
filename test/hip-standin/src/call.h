// What every entry point does: take the lock, inject faults, and turn a refusal into an error number.
#pragma once

#include <mutex>
#include <string>

#include "hip_types.h"
#include "log.h"

namespace standin {

// Guards all of the stand-in's state. None of that state is ever destroyed, as streams run on while the process exits.
inline std::mutex& state_lock = *new std::mutex;

inline thread_local int current_device = 0;
inline thread_local hipError_t last_error = hipSuccess;

struct Refusal {
  hipError_t error;
  std::string violation;  // empty where a correct program can meet this error
};

[[noreturn]] inline void Refuse(hipError_t error) { throw Refusal{error, ""}; }
[[noreturn]] inline void Misuse(hipError_t error, const std::string& violation) { throw Refusal{error, violation}; }

template <typename T>
T& Required(T* pointer) {
  if (!pointer) Misuse(hipErrorInvalidValue, "a required pointer is null");
  return *pointer;
}

// Counts one passage of `site`, and gives the error that a test wants there.
hipError_t InjectedFault(const char* site);

hipError_t RunCall(const char* name, void (*body)(const void*), const void* closure);

template <typename Body>
hipError_t Call(const char* name, const Body& body) {
  return RunCall(
      name, [](const void* closure) { (*static_cast<const Body*>(closure))(); }, &body);
}

// Lets other threads into the stand-in for a scope.
struct Unlocked {
  Unlocked() { state_lock.unlock(); }
  ~Unlocked() { state_lock.lock(); }
};

}  // namespace standin
