#include <pthread.h>
#include <sched.h>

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

}  // namespace rt::hal
