#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <cstring>
#include <memory>

#include "platform.h"

namespace rt::hal {

Status StartThread(const char* name, std::function<void()> body) {
  struct Start {
    const char* name;
    std::function<void()> body;
  };
  auto run = [](void* argument) -> void* {
    std::unique_ptr<Start> start(static_cast<Start*>(argument));
    pthread_setname_np(pthread_self(), start->name);
    start->body();
    return nullptr;
  };
  auto* start = new Start{name, std::move(body)};
  pthread_t thread;
  if (int error = pthread_create(&thread, nullptr, run, start)) {
    delete start;
    return Fail(RT_RESOURCE_EXHAUSTED, "could not start a thread: %s", strerror(error));
  }
  pthread_detach(thread);
  return nullptr;
}

unsigned UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void ExpectWholeWrite(void* memory, uint64_t size) {
  // Faulting small pages in takes most of a large copy's time. The C library maps a block of this size by itself, so
  // the advice splits no mapping that outlives it.
  constexpr uintptr_t kMinSize = 32 << 20, kHugePage = 2 << 20;
  if (size < kMinSize) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(memory), first = (start + kHugePage - 1) & -kHugePage;
  madvise(reinterpret_cast<void*>(first), ((start + size) & -kHugePage) - first, MADV_HUGEPAGE);
}

}  // namespace rt::hal
