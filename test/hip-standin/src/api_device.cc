// Discovery, the current device, and peer access.
#include <array>
#include <cstring>
#include <utility>

#include "device.h"
#include "stream.h"

namespace standin {
namespace {

constexpr int kHipVersion = 60342134;
constexpr int kComputeUnits = 304;
constexpr int kWarpSize = 64;
constexpr char kDeviceName[] = "HIP stand-in";

// By the numbers of hipDeviceAttribute_t.
constexpr std::pair<int, int> kAttributes[] = {
    {3, 1},                      // CanMapHostMemory
    {5, 2100000},                // ClockRate
    {9, 1},                      // ConcurrentManagedAccess
    {16, 0},                     // Integrated
    {23, 9},                     // ComputeCapabilityMajor
    {24, 1},                     // ManagedMemory
    {26, kMaxThreadsPerBlock},   // MaxBlockDimX
    {27, kMaxThreadsPerBlock},   // MaxBlockDimY
    {28, kMaxThreadsPerBlock},   // MaxBlockDimZ
    {29, INT32_MAX},             // MaxGridDimX
    {30, 65536},                 // MaxGridDimY
    {31, 65536},                 // MaxGridDimZ
    {56, kMaxThreadsPerBlock},   // MaxThreadsPerBlock
    {61, 4},                     // ComputeCapabilityMinor
    {63, kComputeUnits},         // MultiprocessorCount
    {74, kSharedBytesPerBlock},  // MaxSharedMemoryPerBlock
    {87, kWarpSize},             // WarpSize
    {88, 1},                     // MemoryPoolsSupported
};

using Uuid = std::array<char, 16>;

Uuid UuidOf(int device) {
  Uuid uuid;
  memcpy(uuid.data(), Format("57a2d12de71ce00%d", device).c_str(), uuid.size());
  return uuid;
}

int Checked(int device) {
  GetDevice(device);
  return device;
}

void WriteProperties(char* properties, const PropertiesLayout& layout) {
  const auto put = [&](size_t offset, auto value) { memcpy(properties + offset, &value, sizeof value); };
  memset(&Required(properties), 0, layout.size);
  strcpy(properties, kDeviceName);
  put(layout.totalGlobalMem, GetSettings().memory_bytes);
  put(layout.sharedMemPerBlock, size_t{kSharedBytesPerBlock});
  put(layout.warpSize, kWarpSize);
  put(layout.maxThreadsPerBlock, kMaxThreadsPerBlock);
  put(layout.maxThreadsDim, dim3{kMaxThreadsPerBlock, kMaxThreadsPerBlock, kMaxThreadsPerBlock});
  put(layout.maxGridSize, dim3{INT32_MAX, 65536, 65536});
  put(layout.major, 9);
  put(layout.minor, 4);
  put(layout.multiProcessorCount, kComputeUnits);
  snprintf(properties + layout.gcnArchName, 256, "%s:sramecc+:xnack-", GetSettings().architecture.c_str());
}

// A context is only another name for its device.
constexpr uintptr_t kFirstContext = uintptr_t{0x12} << 48;
thread_local int pushed_devices[16];
thread_local size_t pushed_count = 0;

hipHandle ContextOf(int device) { return reinterpret_cast<hipHandle>(kFirstContext + Checked(device)); }

int DeviceOf(hipHandle context) {
  const uintptr_t ordinal = reinterpret_cast<uintptr_t>(context) - kFirstContext;
  if (ordinal >= kMaxDevices) Misuse(hipErrorInvalidContext, Format("%p is not a context", context));
  return Checked(ordinal);
}

}  // namespace

HIP_API hipError_t hipInit(unsigned flags) {
  return Call(__func__, [&] {
    if (flags != 0) Misuse(hipErrorInvalidValue, "the flags must be 0");
  });
}

HIP_API hipError_t hipRuntimeGetVersion(int* version) {
  return Call(__func__, [&] { Required(version) = kHipVersion; });
}

HIP_API hipError_t hipGetDeviceCount(int* count) {
  if (count) *count = 0;
  return Call(__func__, [&] { Required(count) = GetSettings().device_count; });
}

HIP_API hipError_t hipDeviceGet(int* device, int ordinal) {
  return Call(__func__, [&] { Required(device) = Checked(ordinal); });
}

HIP_API hipError_t hipDeviceGetName(char* name, int capacity, int device) {
  return Call(__func__, [&] {
    Checked(device);
    snprintf(&Required(name), capacity, "%s", kDeviceName);
  });
}

HIP_API hipError_t hipDeviceGetUuid(Uuid* uuid, int device) {
  return Call(__func__, [&] { Required(uuid) = UuidOf(Checked(device)); });
}

HIP_API hipError_t hipDeviceTotalMem(size_t* bytes, int device) {
  return Call(__func__, [&] {
    Checked(device);
    Required(bytes) = GetSettings().memory_bytes;
  });
}

HIP_API hipError_t hipDeviceGetAttribute(int* value, int attribute, int device) {
  return Call(__func__, [&] {
    Checked(device);
    for (const auto& [number, answer] : kAttributes) {
      if (number != attribute) continue;
      Required(value) = answer;
      return;
    }
    Misuse(hipErrorInvalidValue, Format("the stand-in does not know attribute %d", attribute));
  });
}

HIP_API hipError_t hipGetDeviceProperties(char* properties, int device) {
  return Call(__func__, [&] {
    Checked(device);
    WriteProperties(properties, kPropertiesR0000);
  });
}

HIP_API hipError_t hipGetDevicePropertiesR0600(char* properties, int device) {
  return Call(__func__, [&] {
    const Uuid uuid = UuidOf(Checked(device));
    WriteProperties(properties, kPropertiesR0600);
    memcpy(properties + kUuidOffsetR0600, uuid.data(), uuid.size());
  });
}

HIP_API hipError_t hipSetDevice(int device) {
  return Call(__func__, [&] { current_device = Checked(device); });
}

HIP_API hipError_t hipGetDevice(int* device) {
  return Call(__func__, [&] { Required(device) = current_device; });
}

HIP_API hipError_t hipDeviceSynchronize() {
  return Call(__func__, [&] { SynchronizeDevice(current_device); });
}

HIP_API hipError_t hipDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return Call(__func__, [&] { Required(can_access) = Checked(device) != Checked(peer) && GetSettings().allows_peers; });
}

HIP_API hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  return Call(__func__, [&] {
    if (flags != 0) Misuse(hipErrorInvalidValue, "the flags must be 0");
    if (Checked(peer) == current_device || !GetSettings().allows_peers) {
      Misuse(hipErrorInvalidDevice, Format("device %d cannot be a peer of device %d", peer, current_device));
    }
    if (std::exchange(GetDevice(current_device).reaches[peer], true)) Refuse(hipErrorPeerAccessAlreadyEnabled);
  });
}

HIP_API hipError_t hipDevicePrimaryCtxRetain(hipHandle* context, int device) {
  return Call(__func__, [&] { Required(context) = ContextOf(device); });
}

HIP_API hipError_t hipDevicePrimaryCtxRelease(int device) {
  return Call(__func__, [&] { Checked(device); });
}

HIP_API hipError_t hipCtxGetCurrent(hipHandle* context) {
  return Call(__func__, [&] { Required(context) = ContextOf(current_device); });
}

HIP_API hipError_t hipCtxSetCurrent(hipHandle context) {
  return Call(__func__, [&] { current_device = context ? DeviceOf(context) : 0; });
}

HIP_API hipError_t hipCtxPushCurrent(hipHandle context) {
  return Call(__func__, [&] {
    if (pushed_count == std::size(pushed_devices)) Misuse(hipErrorInvalidContext, "contexts are pushed but not popped");
    const int device = DeviceOf(context);
    pushed_devices[pushed_count++] = std::exchange(current_device, device);
  });
}

HIP_API hipError_t hipCtxPopCurrent(hipHandle* context) {
  return Call(__func__, [&] {
    if (pushed_count == 0) Misuse(hipErrorInvalidContext, "no context was pushed");
    if (context) *context = ContextOf(current_device);
    current_device = pushed_devices[--pushed_count];
  });
}

}  // namespace standin
