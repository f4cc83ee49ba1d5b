// All that the driver uses of HIP 5, 6 and 7, so that it builds with no SDK. It can be included beside AMD's headers,
// against which the tests check it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rt::hip {

using Error = int;  // hipError_t
inline constexpr Error kErrorInvalidConfiguration = 9;
inline constexpr Error kErrorPeerAccessAlreadyEnabled = 704;

inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kHostMallocPortable = 1;
inline constexpr unsigned kHostMallocMapped = 2;
inline constexpr unsigned kHostMallocCoherent = 0x40000000;
inline constexpr int kMemcpyDefault = 4;

struct Uuid {  // hipUUID
  char bytes[16];
};

struct Dim3 {  // dim3
  uint32_t x, y, z;
};

struct KernelNodeParams {  // hipKernelNodeParams
  Dim3 blockDim;
  void** extra;
  void* func;
  Dim3 gridDim;
  void** kernelParams;
  unsigned sharedMemBytes;
};

struct MemsetParams {  // hipMemsetParams
  void* dst;
  unsigned elementSize;
  size_t height;
  size_t pitch;
  unsigned value;
  size_t width;
};

struct alignas(8) DevicePropertiesR0600 {  // hipDeviceProp_t from HIP 6
  char before[1160];
  char gcnArchName[256];
  char after[56];
};

struct alignas(8) DevicePropertiesR0000 {  // hipDeviceProp_t of HIP 5
  char before[396];
  char gcnArchName[256];
  char after[140];
};

// X(result, name, parameters) for each function that a library must have. Handles are `void*` and enums are `int`.
#define RT_HIP_FUNCTIONS(X)                                                                                       \
  X(Error, hipInit, (unsigned flags))                                                                             \
  X(const char*, hipGetErrorName, (Error error))                                                                  \
  X(const char*, hipGetErrorString, (Error error))                                                                \
  X(Error, hipGetLastError, ())                                                                                   \
  X(Error, hipGetDeviceCount, (int* count))                                                                       \
  X(Error, hipGetDevice, (int* ordinal))                                                                          \
  X(Error, hipSetDevice, (int ordinal))                                                                           \
  X(Error, hipDeviceGetName, (char* name, int length, int ordinal))                                               \
  X(Error, hipDeviceGetUuid, (Uuid * uuid, int ordinal))                                                          \
  X(Error, hipDeviceTotalMem, (size_t * bytes, int ordinal))                                                      \
  X(Error, hipDeviceCanAccessPeer, (int* can, int ordinal, int peer))                                             \
  X(Error, hipDeviceEnablePeerAccess, (int peer, unsigned flags))                                                 \
  X(Error, hipMalloc, (void** address, size_t size))                                                              \
  X(Error, hipFree, (void* address))                                                                              \
  X(Error, hipHostMalloc, (void** host, size_t size, unsigned flags))                                             \
  X(Error, hipHostFree, (void* host))                                                                             \
  X(Error, hipHostGetDevicePointer, (void** address, void* host, unsigned flags))                                 \
  X(Error, hipStreamCreateWithFlags, (void** stream, unsigned flags))                                             \
  X(Error, hipStreamDestroy, (void* stream))                                                                      \
  X(Error, hipStreamSynchronize, (void* stream))                                                                  \
  X(Error, hipEventCreateWithFlags, (void** event, unsigned flags))                                               \
  X(Error, hipEventDestroy, (void* event))                                                                        \
  X(Error, hipEventRecord, (void* event, void* stream))                                                           \
  X(Error, hipEventQuery, (void* event))                                                                          \
  X(Error, hipEventSynchronize, (void* event))                                                                    \
  X(Error, hipEventElapsedTime, (float* milliseconds, void* start, void* end))                                    \
  X(Error, hipModuleLoadDataEx, (void** module, const void* image, unsigned count, int* options, void** values))  \
  X(Error, hipModuleUnload, (void* module))                                                                       \
  X(Error, hipModuleGetFunction, (void** function, void* module, const char* name))                               \
  X(Error, hipModuleLaunchKernel,                                                                                 \
    (void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,       \
     unsigned block_z, unsigned shared_bytes, void* stream, void** parameters, void** extra))                     \
  X(Error, hipMemcpyAsync, (void* target, const void* source, size_t length, int kind, void* stream))             \
  X(Error, hipMemsetD8Async, (void* target, unsigned char value, size_t count, void* stream))                     \
  X(Error, hipMemsetD16Async, (void* target, unsigned short value, size_t count, void* stream))                   \
  X(Error, hipMemsetD32Async, (void* target, int value, size_t count, void* stream))                              \
  X(Error, hipGraphCreate, (void** graph, unsigned flags))                                                        \
  X(Error, hipGraphDestroy, (void* graph))                                                                        \
  X(Error, hipGraphAddEmptyNode, (void** node, void* graph, void* const* after, size_t count))                    \
  X(Error, hipGraphAddKernelNode,                                                                                 \
    (void** node, void* graph, void* const* after, size_t count, const KernelNodeParams* parameters))             \
  X(Error, hipGraphAddMemsetNode,                                                                                 \
    (void** node, void* graph, void* const* after, size_t count, const MemsetParams* parameters))                 \
  X(Error, hipGraphAddMemcpyNode1D,                                                                               \
    (void** node, void* graph, void* const* after, size_t count, void* target, const void* source, size_t length, \
     int kind))                                                                                                   \
  X(Error, hipGraphInstantiate, (void** instance, void* graph, void** failed_node, char* log, size_t log_size))   \
  X(Error, hipGraphExecDestroy, (void* instance))                                                                 \
  X(Error, hipGraphExecKernelNodeSetParams, (void* instance, void* node, const KernelNodeParams* parameters))     \
  X(Error, hipGraphExecMemsetNodeSetParams, (void* instance, void* node, const MemsetParams* parameters))         \
  X(Error, hipGraphExecMemcpyNodeSetParams1D,                                                                     \
    (void* instance, void* node, void* target, const void* source, size_t length, int kind))                      \
  X(Error, hipGraphLaunch, (void* instance, void* stream))

// A library must have one of these. The first is used where it exists.
#define RT_HIP_PROPERTY_FUNCTIONS(X)                                                       \
  X(Error, hipGetDevicePropertiesR0600, (DevicePropertiesR0600 * properties, int ordinal)) \
  X(Error, hipGetDeviceProperties, (DevicePropertiesR0000 * properties, int ordinal))

}  // namespace rt::hip
