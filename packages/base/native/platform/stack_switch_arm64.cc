#if defined(__aarch64__)

#include <ucontext.h>

#include "platform/stack_switch.h"

// The frame hangs on x29, so debuggers and profilers walk from one stack to the other.
asm(R"(
  .pushsection .text
  .globl rt_call_on_stack, rt_resume_after_fault
  .hidden rt_call_on_stack, rt_resume_after_fault
  .type rt_call_on_stack, %function
  .p2align 4
rt_call_on_stack:
  .cfi_startproc
  stp x29, x30, [sp, #-160]!
  mov x29, sp
  .cfi_def_cfa x29, 160
  .cfi_offset x29, -160
  .cfi_offset x30, -152
  stp x19, x20, [sp, #16]
  stp x21, x22, [sp, #32]
  stp x23, x24, [sp, #48]
  stp x25, x26, [sp, #64]
  stp x27, x28, [sp, #80]
  stp d8, d9, [sp, #96]
  stp d10, d11, [sp, #112]
  stp d12, d13, [sp, #128]
  stp d14, d15, [sp, #144]
  str x29, [x3]
  cbz x2, 1f
  mov sp, x2
1:
  mov x9, x0
  mov x0, x1
  blr x9
  mov w0, #0
rt_resume_after_fault:
  mov sp, x29
  ldp x19, x20, [sp, #16]
  ldp x21, x22, [sp, #32]
  ldp x23, x24, [sp, #48]
  ldp x25, x26, [sp, #64]
  ldp x27, x28, [sp, #80]
  ldp d8, d9, [sp, #96]
  ldp d10, d11, [sp, #112]
  ldp d12, d13, [sp, #128]
  ldp d14, d15, [sp, #144]
  ldp x29, x30, [sp], #160
  .cfi_def_cfa sp, 0
  ret
  .cfi_endproc
  .size rt_call_on_stack, . - rt_call_on_stack
  .popsection
)");

extern "C" [[gnu::visibility("hidden")]] void rt_resume_after_fault();

namespace rt {

void ResumeAfterCallOnStack(void* context, void* resume_stack) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  machine.regs[29] = reinterpret_cast<uintptr_t>(resume_stack);
  machine.sp = machine.regs[29];
  machine.pc = reinterpret_cast<uintptr_t>(rt_resume_after_fault);
  machine.regs[0] = 1;
}

uintptr_t StackPointerOf(const void* context) { return static_cast<const ucontext_t*>(context)->uc_mcontext.sp; }

uintptr_t InstructionOf(const void* context) { return static_cast<const ucontext_t*>(context)->uc_mcontext.pc; }

}  // namespace rt

#endif
