#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "platform/threads.h"

namespace rt::cpu {
namespace {

// How many threads of `thread_size` fit in half of what a limit has left.
int64_t ThreadsUnder(int resource, uint64_t used_pages, uint64_t thread_size) {
  rlimit limit;
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return INT64_MAX;
  return (limit.rlim_cur - std::min<uint64_t>(used_pages * getpagesize(), limit.rlim_cur)) / 2 / thread_size;
}

// `ulimit -d` counts a thread's stacks in full, and `ulimit -v` also their guards and its 64 MiB arena of malloc.
int64_t MaxThreads() {
  unsigned long pages = 0, data_pages = 0;
  if (FILE* file = fopen("/proc/self/statm", "re")) {
    if (fscanf(file, "%lu %*u %*u %*u %*u %lu", &pages, &data_pages) != 2) pages = data_pages = 0;
    fclose(file);
  }
  return std::min(ThreadsUnder(RLIMIT_DATA, data_pages, 10 << 20), ThreadsUnder(RLIMIT_AS, pages, 82 << 20));
}

// A filter that systemd sets, such as `SystemCallFilter=~@resources`, kills the process for a call that it refuses.
const bool may_set_affinity = !getenv("INVOCATION_ID") || prctl(PR_GET_SECCOMP) == 0;

}  // namespace

bool StartThread(void* (*body)(void*), void* argument) {
  static std::atomic<int64_t> threads_left = MaxThreads();
  if (threads_left-- <= 0) return false;
  // Kernels run on a stack of their own.
  constexpr size_t kStackSize = 1 << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kStackSize);

  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGSYS}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  const bool has_started = pthread_create(&thread, &attributes, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  return has_started;
}

void NameThisThread(const char* name) { pthread_setname_np(pthread_self(), name); }

void YieldProcessor() { sched_yield(); }

int CurrentThread() { return syscall(SYS_gettid); }

int CurrentProcessor() { return sched_getcpu(); }

bool MoveThread(int thread, std::span<const int> taken) {
  cpu_set_t allowed;
  if (!may_set_affinity || sched_getaffinity(thread, sizeof allowed, &allowed) != 0) return false;
  cpu_set_t spare = allowed;
  for (const int processor : taken) CPU_CLR(processor, &spare);
  if (CPU_COUNT(&spare) == 0 || sched_setaffinity(thread, sizeof spare, &spare) != 0) return false;
  sched_setaffinity(thread, sizeof allowed, &allowed);
  return true;
}

void SleepWhileEqual(const std::atomic<uint32_t>& word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void WakeSleeper(const std::atomic<uint32_t>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

}  // namespace rt::cpu
