// All that the driver uses of the CUDA driver API, 11.4 or later, so that it builds with no SDK.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rt::cuda {

using Error = int;  // CUresult

inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kHostAllocPortable = 1;
inline constexpr unsigned kHostAllocDeviceMap = 2;
inline constexpr int kDeviceAttributeCapabilityMajor = 75;
inline constexpr int kDeviceAttributeCapabilityMinor = 76;
inline constexpr int kFunctionAttributeMaxDynamicSharedBytes = 8;
inline constexpr int kJitErrorLogBuffer = 5;
inline constexpr int kJitErrorLogBufferSize = 6;
inline constexpr int kMemoryTypeUnified = 4;

struct KernelNodeParams {  // CUDA_KERNEL_NODE_PARAMS_v1, which the functions without a suffix take
  void* function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

struct MemsetNodeParams {  // CUDA_MEMSET_NODE_PARAMS
  uint64_t address;
  size_t pitch;
  unsigned value;
  unsigned element_size;
  size_t width;
  size_t height;
};

struct CopyNodeParams {  // CUDA_MEMCPY3D
  struct End {
    size_t x, y, z, level;
    int memory_type;
    void* host;
    uint64_t address;
    void* array;
    void* reserved;
    size_t pitch, height;
  };
  End source, target;
  size_t width, height, depth;
};

// X(result, name, parameters) for each function that the library must have. Handles are `void*` and enums are `int`.
#define RT_CUDA_FUNCTIONS(X)                                                                                         \
  X(Error, cuInit, (unsigned flags))                                                                                 \
  X(Error, cuGetErrorName, (Error error, const char** name))                                                         \
  X(Error, cuGetErrorString, (Error error, const char** text))                                                       \
  X(Error, cuDriverGetVersion, (int* version))                                                                       \
  X(Error, cuDeviceGetCount, (int* count))                                                                           \
  X(Error, cuDeviceGet, (int* device, int ordinal))                                                                  \
  X(Error, cuDeviceGetName, (char* name, int length, int device))                                                    \
  X(Error, cuDeviceGetUuid_v2, (void* uuid, int device))                                                             \
  X(Error, cuDeviceTotalMem_v2, (size_t * bytes, int device))                                                        \
  X(Error, cuDeviceGetAttribute, (int* value, int attribute, int device))                                            \
  X(Error, cuDeviceCanAccessPeer, (int* can, int device, int peer))                                                  \
  X(Error, cuDevicePrimaryCtxRetain, (void** context, int device))                                                   \
  X(Error, cuDevicePrimaryCtxRelease_v2, (int device))                                                               \
  X(Error, cuCtxPushCurrent_v2, (void* context))                                                                     \
  X(Error, cuCtxPopCurrent_v2, (void** context))                                                                     \
  X(Error, cuCtxEnablePeerAccess, (void* peer, unsigned flags))                                                      \
  X(Error, cuMemAlloc_v2, (uint64_t * address, size_t size))                                                         \
  X(Error, cuMemFree_v2, (uint64_t address))                                                                         \
  X(Error, cuMemHostAlloc, (void** host, size_t size, unsigned flags))                                               \
  X(Error, cuMemHostGetDevicePointer_v2, (uint64_t * address, void* host, unsigned flags))                           \
  X(Error, cuMemFreeHost, (void* host))                                                                              \
  X(Error, cuStreamCreate, (void** stream, unsigned flags))                                                          \
  X(Error, cuStreamDestroy_v2, (void* stream))                                                                       \
  X(Error, cuStreamSynchronize, (void* stream))                                                                      \
  X(Error, cuEventCreate, (void** event, unsigned flags))                                                            \
  X(Error, cuEventDestroy_v2, (void* event))                                                                         \
  X(Error, cuEventRecord, (void* event, void* stream))                                                               \
  X(Error, cuEventQuery, (void* event))                                                                              \
  X(Error, cuEventSynchronize, (void* event))                                                                        \
  X(Error, cuEventElapsedTime, (float* milliseconds, void* start, void* end))                                        \
  X(Error, cuModuleLoadDataEx, (void** module, const void* image, unsigned count, int* options, void** values))      \
  X(Error, cuModuleUnload, (void* module))                                                                           \
  X(Error, cuModuleGetFunction, (void** function, void* module, const char* name))                                   \
  X(Error, cuFuncSetAttribute, (void* function, int attribute, int value))                                           \
  X(Error, cuLaunchKernel,                                                                                           \
    (void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,          \
     unsigned block_z, unsigned shared_bytes, void* stream, void** arguments, void** extra))                         \
  X(Error, cuMemcpyAsync, (uint64_t target, uint64_t source, size_t length, void* stream))                           \
  X(Error, cuMemsetD8Async, (uint64_t target, unsigned char value, size_t count, void* stream))                      \
  X(Error, cuMemsetD16Async, (uint64_t target, unsigned short value, size_t count, void* stream))                    \
  X(Error, cuMemsetD32Async, (uint64_t target, unsigned value, size_t count, void* stream))                          \
  X(Error, cuGraphCreate, (void** graph, unsigned flags))                                                            \
  X(Error, cuGraphDestroy, (void* graph))                                                                            \
  X(Error, cuGraphAddEmptyNode, (void** node, void* graph, void* const* after, size_t count))                        \
  X(Error, cuGraphAddKernelNode,                                                                                     \
    (void** node, void* graph, void* const* after, size_t count, const KernelNodeParams* parameters))                \
  X(Error, cuGraphAddMemsetNode,                                                                                     \
    (void** node, void* graph, void* const* after, size_t count, const MemsetNodeParams* parameters, void* context)) \
  X(Error, cuGraphAddMemcpyNode,                                                                                     \
    (void** node, void* graph, void* const* after, size_t count, const CopyNodeParams* parameters, void* context))   \
  X(Error, cuGraphInstantiateWithFlags, (void** instance, void* graph, unsigned long long flags))                    \
  X(Error, cuGraphExecDestroy, (void* instance))                                                                     \
  X(Error, cuGraphExecKernelNodeSetParams, (void* instance, void* node, const KernelNodeParams* parameters))         \
  X(Error, cuGraphExecMemsetNodeSetParams,                                                                           \
    (void* instance, void* node, const MemsetNodeParams* parameters, void* context))                                 \
  X(Error, cuGraphExecMemcpyNodeSetParams,                                                                           \
    (void* instance, void* node, const CopyNodeParams* parameters, void* context))                                   \
  X(Error, cuGraphLaunch, (void* instance, void* stream))

}  // namespace rt::cuda
