#pragma once

namespace rt {

// Installs the handler of faults, once. What it does not recognize goes to the handler that was there before.
//
// It returns from every signal that it deals with, and never jumps. So a handler installed later can call it first, and
// knows that the signal is fatal where its action is then SIG_DFL.
void InstallFaultHandler();

// As `keep_fault_handlers` of rt/base.h.
void KeepFaultHandlers(void (*work)(void*), void* argument);

}  // namespace rt
