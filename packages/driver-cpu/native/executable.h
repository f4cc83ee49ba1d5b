#pragma once

#include "rt/driver.h"
#include "rt/object.h"

namespace rt::cpu {

// The base of every executable on a CPU device.
struct Executable : rt_executable {
  static constexpr uint32_t kKind = RT_KIND_EXECUTABLE;

  explicit Executable(rt_device* owner) : rt_executable{}, owner_(Ref<rt_device>::Share(owner)) { device = owner; }

  // Null for native kernels. Otherwise it runs a whole dispatch, on the issuing thread and outside any guard, and
  // watches the run's `cancelled` and `deadline` itself. No count is 0. Such a dispatch is never quick.
  Status (*run_dispatch)(Executable*, const rt_run*, const rt_command*, const rt_binding* bindings,
                         uint32_t binding_count, const uint32_t count[3], uint32_t max_threads) = nullptr;

 private:
  Ref<rt_device> owner_;
};

}  // namespace rt::cpu
