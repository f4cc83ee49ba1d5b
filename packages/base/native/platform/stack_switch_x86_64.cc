#if defined(__x86_64__)

#include <ucontext.h>

#include "platform/stack_switch.h"

// The frame hangs on rbp, so debuggers and profilers walk from one stack to the other.
asm(R"(
  .pushsection .text
  .globl rt_call_on_stack, rt_resume_after_fault
  .hidden rt_call_on_stack, rt_resume_after_fault
  .type rt_call_on_stack, @function
  .p2align 4
rt_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  push %rbx
  push %r12
  push %r13
  push %r14
  push %r15
  mov %rbp, (%rcx)
  test %rdx, %rdx
  cmovnz %rdx, %rsp
  and $-16, %rsp
  mov %rdi, %rax
  mov %rsi, %rdi
  call *%rax
  xor %eax, %eax
rt_resume_after_fault:
  lea -40(%rbp), %rsp
  pop %r15
  pop %r14
  pop %r13
  pop %r12
  pop %rbx
  pop %rbp
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size rt_call_on_stack, . - rt_call_on_stack
  .popsection
)");

extern "C" [[gnu::visibility("hidden")]] void rt_resume_after_fault();

namespace rt {

void ResumeAfterCallOnStack(void* context, void* resume_stack) {
  constexpr greg_t kSavedBytes = 40;
  constexpr greg_t kTrapDirectionAndAlignmentFlags = (1 << 8) | (1 << 10) | (1 << 18);
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  registers[REG_RBP] = reinterpret_cast<greg_t>(resume_stack);
  registers[REG_RSP] = registers[REG_RBP] - kSavedBytes;
  registers[REG_RIP] = reinterpret_cast<greg_t>(rt_resume_after_fault);
  registers[REG_RAX] = 1;
  registers[REG_EFL] &= ~kTrapDirectionAndAlignmentFlags;
}

uintptr_t StackPointerOf(const void* context) {
  return static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_RSP];
}

uintptr_t InstructionOf(const void* context) {
  return static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
}

}  // namespace rt

#endif
