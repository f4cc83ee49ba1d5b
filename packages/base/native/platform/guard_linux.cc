#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <new>

#include "platform/guard.h"
#include "platform/signals.h"
#include "platform/stack_switch.h"
#include "sanitizers.h"

namespace rt {
namespace {

constexpr size_t kSignalStackSize = 256 << 10;
constexpr size_t kGapSize = 64 << 10;

struct StackSizes {
  size_t stack;
  size_t guard;
};
// Kernels do not probe their frames, so a large frame would step over a small guard. Untouched pages cost nothing.
constexpr StackSizes kGenerousSizes = {size_t{272} << 20, size_t{RT_TSAN ? 1 : 8} << 30};
constexpr StackSizes kModestSizes = {size_t{8} << 20, size_t{8} << 20};

// One call of `RunGuarded`.
struct Attempt {
  void* resume_stack;
  rt_fault* fault;
};

// A thread's mapping, from low addresses up: guard, stack, gap, signal stack, gap.
struct ThreadStacks {
  uint8_t* mapping;
  StackSizes sizes;
  std::atomic<Attempt*> attempt = nullptr;

  uint8_t* bottom() const { return mapping + sizes.guard; }
  uint8_t* top() const { return bottom() + sizes.stack; }
  uint8_t* signal_stack() const { return top() + kGapSize; }
};

size_t MappingSize(StackSizes sizes) { return sizes.guard + sizes.stack + kGapSize + kSignalStackSize + kGapSize; }

// A key, since a thread's first use of a loaded library's thread_local allocates, which a signal handler must not.
pthread_key_t stacks_key;
constinit std::atomic<bool> has_key = false;

ThreadStacks* CurrentStacks() {
  if (!has_key.load(std::memory_order_acquire)) return nullptr;
  return static_cast<ThreadStacks*>(pthread_getspecific(stacks_key));
}

void FreeStacks(void* value) {
  auto* stacks = static_cast<ThreadStacks*>(value);
  stack_t current;
  if (sigaltstack(nullptr, &current) == 0 && current.ss_sp == stacks->signal_stack()) {
    current.ss_flags = SS_DISABLE;
    sigaltstack(&current, nullptr);
  }
  munmap(stacks->mapping, MappingSize(stacks->sizes));
  delete stacks;
}

ThreadStacks* MapStacks(StackSizes sizes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
  void* mapping = mmap(nullptr, MappingSize(sizes), PROT_NONE, flags, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* stacks = new ThreadStacks{static_cast<uint8_t*>(mapping), sizes};
  if (mprotect(stacks->bottom(), sizes.stack, PROT_READ | PROT_WRITE) != 0 ||
      mprotect(stacks->signal_stack(), kSignalStackSize, PROT_READ | PROT_WRITE) != 0) {
    FreeStacks(stacks);
    return nullptr;
  }
  // Most kernels use a few pages, and a huge one for each thread would be waste.
  madvise(stacks->bottom(), sizes.stack, MADV_NOHUGEPAGE);
  return stacks;
}

void PrepareSignals(const ThreadStacks& stacks) {
  InstallFaultHandler();
  stack_t current;
  if (sigaltstack(nullptr, &current) != 0 || (current.ss_flags & SS_DISABLE)) {
    const stack_t ours = {.ss_sp = stacks.signal_stack(), .ss_flags = 0, .ss_size = kSignalStackSize};
    sigaltstack(&ours, nullptr);
  }
  // A fault whose signal is blocked ends the process.
  sigset_t faults;
  sigemptyset(&faults);
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP}) sigaddset(&faults, number);
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
}

bool IsLimited(int resource) {
  rlimit limit;
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

[[gnu::cold]] ThreadStacks* PrepareThread() {
  static const bool made_key = pthread_key_create(&stacks_key, FreeStacks) == 0;
  if (!made_key) return nullptr;
  has_key.store(true, std::memory_order_release);

  // `ulimit -d` counts a stack's untouched pages too, and `ulimit -v` also its guard.
  const StackSizes sizes = {(IsLimited(RLIMIT_DATA) ? kModestSizes : kGenerousSizes).stack, kGenerousSizes.guard};
  ThreadStacks* stacks = IsLimited(RLIMIT_AS) ? nullptr : MapStacks(sizes);
  if (!stacks) stacks = MapStacks(kModestSizes);
  if (!stacks) return nullptr;
  if (pthread_setspecific(stacks_key, stacks) != 0) {
    FreeStacks(stacks);
    return nullptr;
  }
  PrepareSignals(*stacks);
  return stacks;
}

int CallOnStack(void (*work)(void*), void* argument, void* top, Attempt* attempt) {
#if RT_TSAN
  // ThreadSanitizer keeps its own call stack, and only a long jump drops the abandoned frames from it.
  jmp_buf unwound;
  if (_setjmp(unwound)) return 1;
  if (rt_call_on_stack(work, argument, top, &attempt->resume_stack)) _longjmp(unwound, 1);
  return 0;
#else
  return rt_call_on_stack(work, argument, top, &attempt->resume_stack);
#endif
}

[[gnu::cold]] void CleanAfterFault(const ThreadStacks& stacks, const rt_fault& fault) {
  Unpoison(stacks.bottom(), stacks.sizes.stack);
  if (fault.is_stack_overflow) madvise(stacks.bottom(), stacks.sizes.stack, MADV_DONTNEED);
}

}  // namespace

int RunGuarded(void (*work)(void*), void* argument, rt_fault* fault) {
  ThreadStacks* stacks = CurrentStacks();
  if (!stacks) stacks = PrepareThread();
  if (!stacks) return -1;

  Attempt attempt = {nullptr, fault};
  Attempt* const outer = stacks->attempt.load(std::memory_order_relaxed);
  stacks->attempt.store(&attempt, std::memory_order_release);
  const int faulted = CallOnStack(work, argument, outer ? nullptr : stacks->top(), &attempt);
  stacks->attempt.store(outer, std::memory_order_release);
  if (faulted && !outer) CleanAfterFault(*stacks, *fault);
  return faulted;
}

bool AbandonGuardedWork(int signal, void* address, void* context) {
  ThreadStacks* stacks = CurrentStacks();
  Attempt* attempt = stacks ? stacks->attempt.load(std::memory_order_acquire) : nullptr;
  if (!attempt || !attempt->resume_stack) return false;

  // The red zone lets a function use a few bytes below its stack pointer.
  constexpr uintptr_t kRedZone = 256;
  const bool is_past_bottom = StackPointerOf(context) < reinterpret_cast<uintptr_t>(stacks->bottom()) + kRedZone;
  *attempt->fault = {
      .signal = signal,
      .is_stack_overflow = (signal == SIGSEGV || signal == SIGBUS) && is_past_bottom,
      .address = address,
      .instruction = reinterpret_cast<void*>(InstructionOf(context)),
  };
  ResumeAfterCallOnStack(context, attempt->resume_stack);
  return true;
}

}  // namespace rt
