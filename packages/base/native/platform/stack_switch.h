// The part of guarded calls that differs between processors. `context` is a signal handler's third argument.
#pragma once

#include <cstdint>

// Saves the registers that a callee must keep, notes where in `resume_stack`, and calls `work(argument)` on the stack
// that ends at `top`, or on this one where that is null. Returns 0.
extern "C" int rt_call_on_stack(void (*work)(void*), void* argument, void* top, void** resume_stack);

namespace rt {

// Makes the interrupted `rt_call_on_stack` return 1 once the signal handler returns.
void ResumeAfterCallOnStack(void* context, void* resume_stack);

uintptr_t StackPointerOf(const void* context);
uintptr_t InstructionOf(const void* context);

}  // namespace rt
