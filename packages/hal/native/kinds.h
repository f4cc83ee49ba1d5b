// The kinds of hal's own objects, after those of rt/driver.h.
#pragma once

#include <cstdint>

namespace rt::hal {

inline constexpr uint32_t kDeviceKind = 19;
inline constexpr uint32_t kAllocationKind = 20;
inline constexpr uint32_t kPlanKind = 21;
inline constexpr uint32_t kSemaphoreKind = 22;
inline constexpr uint32_t kCancellationKind = 23;

}  // namespace rt::hal
