// A GPU as an rt_device.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "gpu.h"
#include "queue.h"
#include "transfers.h"

namespace rt::gpu {

struct Device : rt_device {
  static constexpr uint32_t kKind = RT_KIND_DRIVER_DEVICE;

  static Status Open(const Vendor& vendor, int ordinal, QueueOptions options, Ref<Device>* opened);
  // Null for another driver's device.
  static Device* From(rt_device* device);

  Device(const Vendor& vendor, int ordinal);
  ~Device();

  // Turns on peer access the first time that it is asked about another GPU.
  bool CanReach(const Device& other);

  Gpu gpu;
  // Optional only so that they can be made and destroyed with the GPU entered.
  std::optional<Transfers> transfers;
  std::optional<Queue> queue;

 private:
  std::mutex peers_mutex_;
  // By ordinal. A peer's context is held, as access to it would end with it.
  std::map<int, std::optional<Gpu>> peers_;
};

}  // namespace rt::gpu
