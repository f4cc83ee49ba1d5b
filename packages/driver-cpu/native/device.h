#pragma once

#include <memory>
#include <vector>

#include "loader/plugin.h"
#include "rt/driver.h"
#include "rt/object.h"
#include "run/pool.h"

namespace rt::cpu {

struct DeviceSettings {
  // The most that work on one run, the issuing thread among them.
  uint32_t threads = 1;
  uint32_t spin_nanoseconds = 0;
  bool keeps_denormals = false;
};

struct Device : rt_device {
  static constexpr uint32_t kKind = RT_KIND_DRIVER_DEVICE;

  explicit Device(const DeviceSettings& settings);
  // Null where it belongs to another driver.
  static Device* From(rt_device* device);

  const DeviceSettings settings;
  // Filled before any executable is loaded.
  std::vector<std::unique_ptr<Plugin>> plugins;

  // Only `issue` uses these, and its calls never overlap.
  Demand demand;
  uint32_t random_state = 1;
};

}  // namespace rt::cpu
