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
  // Faults take most of a large copy's time, and cost less all at once. Huge pages are no help: where a virtual
  // machine gives free memory back to its host, they take several times as long.
  constexpr uintptr_t kMinSize = 32 << 20, kLargestPage = 64 << 10;
  // MADV_POPULATE_WRITE, which older headers lack, and kernels before 5.14 refuse.
  constexpr int kPopulate = 23;
  if (size < kMinSize) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(memory), first = (start + kLargestPage - 1) & -kLargestPage;
  madvise(reinterpret_cast<void*>(first), ((start + size) & -kLargestPage) - first, kPopulate);
}

}  // namespace rt::hal
