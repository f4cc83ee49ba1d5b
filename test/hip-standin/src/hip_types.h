// The part of HIP's binary interface that the stand-in serves. It shares no declaration with the driver, so that a
// mistake in either shows.
#pragma once

#include <cstddef>
#include <cstdint>

#define HIP_API extern "C" [[gnu::visibility("default")]]

#define STANDIN_ERRORS(X)                                                  \
  X(hipSuccess, 0, "no error")                                             \
  X(hipErrorInvalidValue, 1, "an argument is invalid")                     \
  X(hipErrorOutOfMemory, 2, "out of memory")                               \
  X(hipErrorNotInitialized, 3, "not initialized")                          \
  X(hipErrorInvalidConfiguration, 9, "the launch's dimensions are wrong")  \
  X(hipErrorInvalidMemcpyDirection, 21, "the copy's direction is wrong")   \
  X(hipErrorNoDevice, 100, "no device was found")                          \
  X(hipErrorInvalidDevice, 101, "no device has this ordinal")              \
  X(hipErrorInvalidImage, 200, "not a code object")                        \
  X(hipErrorInvalidContext, 201, "not a context")                          \
  X(hipErrorNoBinaryForGpu, 209, "the code is for another architecture")   \
  X(hipErrorInvalidHandle, 400, "not a live handle")                       \
  X(hipErrorNotFound, 500, "no symbol has this name")                      \
  X(hipErrorNotReady, 600, "the work has not ended")                       \
  X(hipErrorIllegalAddress, 700, "the device touched an illegal address")  \
  X(hipErrorPeerAccessAlreadyEnabled, 704, "peer access is on already")    \
  X(hipErrorPeerAccessNotEnabled, 705, "peer access is off")               \
  X(hipErrorHostMemoryAlreadyRegistered, 712, "registered already")        \
  X(hipErrorHostMemoryNotRegistered, 713, "this memory is not registered") \
  X(hipErrorLaunchFailure, 719, "a kernel failed")                         \
  X(hipErrorNotSupported, 801, "not supported")                            \
  X(hipErrorUnknown, 999, "unknown error")

enum hipError_t : int {
#define STANDIN_ENUMERATOR(name, number, text) name = number,
  STANDIN_ERRORS(STANDIN_ENUMERATOR)
#undef STANDIN_ENUMERATOR
};

using hipHandle = void*;

enum hipMemcpyKind : int {
  hipMemcpyHostToHost = 0,
  hipMemcpyHostToDevice = 1,
  hipMemcpyDeviceToHost = 2,
  hipMemcpyDeviceToDevice = 3,
  hipMemcpyDefault = 4,
};

inline constexpr unsigned hipStreamNonBlocking = 1;
inline constexpr unsigned hipEventDisableTiming = 2;
inline constexpr int hipMemoryTypeHost = 1;

struct dim3 {
  uint32_t x, y, z;
};

struct hipKernelNodeParams {
  dim3 blockDim;
  void** extra;
  hipHandle func;
  dim3 gridDim;
  void** kernelParams;
  unsigned sharedMemBytes;
};

struct hipMemsetParams {
  void* dst;
  unsigned elementSize;
  size_t height;
  size_t pitch;
  unsigned value;
  size_t width;
};

struct HIP_MEMCPY3D {
  struct Side {
    size_t xInBytes, y, z, lod;
    int memoryType;
    char* host;
    char* device;
    void* array;
    size_t pitch, height;
  };
  Side source, target;
  size_t widthInBytes, height, depth;
};

// Where fields lie in a version of hipDeviceProp_t. The name comes first in each.
struct PropertiesLayout {
  size_t size, totalGlobalMem, sharedMemPerBlock, warpSize, maxThreadsPerBlock, maxThreadsDim, maxGridSize, major,
      minor, multiProcessorCount, gcnArchName;
};
inline constexpr PropertiesLayout kPropertiesR0000 = {792, 256, 264, 276, 280, 284, 296, 328, 332, 336, 396};
inline constexpr PropertiesLayout kPropertiesR0600 = {1472, 288, 296, 308, 320, 324, 336, 360, 364, 388, 1160};
inline constexpr size_t kUuidOffsetR0600 = 256;
