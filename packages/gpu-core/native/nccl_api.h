// All that the drivers use of NCCL 2. RCCL has the same interface.
#pragma once

#include <cstddef>

#include "library.h"

namespace rt::gpu {

struct NcclId {
  char bytes[128];
};

inline constexpr int kNcclInProgress = 7;

enum NcclType {
  kNcclUnsupported = -1,
  kNcclInt8 = 0,
  kNcclUint8 = 1,
  kNcclInt32 = 2,
  kNcclUint32 = 3,
  kNcclInt64 = 4,
  kNcclUint64 = 5,
  kNcclFloat16 = 6,
  kNcclFloat32 = 7,
  kNcclFloat64 = 8,
  kNcclBfloat16 = 9,
};

enum NcclReduction { kNcclSum = 0, kNcclProduct = 1, kNcclMaximum = 2, kNcclMinimum = 3, kNcclAverage = 4 };

#define RT_NCCL_FUNCTIONS(X)                                                                                       \
  X(const char*, ncclGetErrorString, (int result))                                                                 \
  X(int, ncclGetUniqueId, (NcclId * id))                                                                           \
  X(int, ncclCommInitRank, (void** group, int count, NcclId id, int rank))                                         \
  X(int, ncclCommUserRank, (void* group, int* rank))                                                               \
  X(int, ncclCommCount, (void* group, int* count))                                                                 \
  X(int, ncclCommGetAsyncError, (void* group, int* result))                                                        \
  X(int, ncclCommAbort, (void* group))                                                                             \
  X(int, ncclCommDestroy, (void* group))                                                                           \
  X(int, ncclGroupStart, ())                                                                                       \
  X(int, ncclGroupEnd, ())                                                                                         \
  X(int, ncclAllGather, (const void* send, void* receive, size_t count, int type, void* group, void* stream))      \
  X(int, ncclAllReduce,                                                                                            \
    (const void* send, void* receive, size_t count, int type, int reduction, void* group, void* stream))           \
  X(int, ncclBroadcast,                                                                                            \
    (const void* send, void* receive, size_t count, int type, int root, void* group, void* stream))                \
  X(int, ncclReduce,                                                                                               \
    (const void* send, void* receive, size_t count, int type, int reduction, int root, void* group, void* stream)) \
  X(int, ncclReduceScatter,                                                                                        \
    (const void* send, void* receive, size_t count, int type, int reduction, void* group, void* stream))           \
  X(int, ncclSend, (const void* send, size_t count, int type, int peer, void* group, void* stream))                \
  X(int, ncclRecv, (void* receive, size_t count, int type, int peer, void* group, void* stream))

// From NCCL 2.18.
#define RT_NCCL_OPTIONAL_FUNCTIONS(X) \
  X(int, ncclCommSplit, (void* group, int color, int key, void** part, void* configuration))

struct Nccl {
  void Bind(Symbols& symbols){RT_NCCL_FUNCTIONS(RT_REQUIRE_FUNCTION) RT_NCCL_OPTIONAL_FUNCTIONS(RT_FIND_FUNCTION)}

  RT_NCCL_FUNCTIONS(RT_DECLARE_FUNCTION) RT_NCCL_OPTIONAL_FUNCTIONS(RT_DECLARE_FUNCTION)
};

}  // namespace rt::gpu
