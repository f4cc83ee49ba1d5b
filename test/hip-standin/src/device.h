#pragma once

#include "call.h"
#include "settings.h"

namespace standin {

inline constexpr uint32_t kMaxThreadsPerBlock = 1024;
inline constexpr uint32_t kSharedBytesPerBlock = 65536;

struct Device {
  uint64_t used_bytes = 0;
  bool reaches[kMaxDevices] = {};
  // After a fault the device drops its work, and every wait for it reports this.
  hipError_t fault = hipSuccess;
};

inline Device& GetDevice(int ordinal) {
  static Device devices[kMaxDevices];
  if (ordinal < 0 || ordinal >= GetSettings().device_count) {
    Misuse(hipErrorInvalidDevice, Format("there is no device %d", ordinal));
  }
  return devices[ordinal];
}

inline void RequireHealthy(int ordinal) {
  if (const hipError_t fault = GetDevice(ordinal).fault) Refuse(fault);
}

}  // namespace standin
