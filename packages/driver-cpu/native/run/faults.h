// Turns the faults of foreign code into errors that say what to do.
#pragma once

#include "rt/object.h"

namespace rt::cpu {

Status KernelFault(const char* kernel, const rt_fault& fault);
Status NoStackForKernels();

Status CallGuarded(const char* what, void (*work)(void*), void* argument);

// For the code that a library runs when it is loaded. `what` names the library.
template <typename Work>
Status CallGuarded(const char* what, Work work) {
  return CallGuarded(
      what, [](void* argument) { (*static_cast<Work*>(argument))(); }, &work);
}

}  // namespace rt::cpu
