#pragma once

#include "device.h"
#include "rt/call.h"

namespace rt::cpu {

// The CPU device in the slot that an argument names.
inline Status DeviceArgument(const Call& call, size_t index, Ref<Device>* device) {
  rt_device* found = nullptr;
  RT_TRY(FromSlot(call.base, call.Number(index), RT_KIND_DRIVER_DEVICE, "device", &found));
  *device = Ref<Device>::Share(Device::From(found));
  return *device ? nullptr : Fail(RT_INVALID_ARGUMENT, "expected a CPU device, but got one of another driver");
}

}  // namespace rt::cpu
