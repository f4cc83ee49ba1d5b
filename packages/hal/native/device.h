// A driver's device with the pool and the queue that hal adds to it.
#pragma once

#include <memory>

#include "kinds.h"
#include "pool.h"

namespace rt::hal {

class Scheduler;
struct Queue;

struct Device : Object {
  static constexpr uint32_t kKind = kDeviceKind;

  // With a `shared_pool`, which must hold memory that this device can use, it has none of its own.
  Device(Ref<rt_device> driven, uint64_t pool_limit, std::shared_ptr<Pool> shared_pool,
         std::shared_ptr<Scheduler> scheduler);
  ~Device();

  bool is_asynchronous() const { return driver.finish != nullptr; }

  const Ref<rt_device> driven;
  // A copy of the driver's table, with null for each hook that is newer than the driver.
  const rt_driver driver;
  const rt_limits limits;
  const std::shared_ptr<Pool> pool;
  Usage usage;
  const std::shared_ptr<Scheduler> scheduler;
  const std::shared_ptr<Queue> queue;
  // What the collector has been told that the pool holds. Only JavaScript's thread uses it.
  uint64_t weight = 0;
};

// Stands for the host's own memory. It allocates, and runs nothing.
Ref<rt_device> MakeHostDevice();

Status CheckDriver(const rt_device& device);

}  // namespace rt::hal
