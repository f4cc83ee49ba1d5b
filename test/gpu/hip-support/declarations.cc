// Compiles only where the driver's declarations have the binary interface of AMD's own.
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#endif

#include <type_traits>

#include "hip_api.h"
#include "vendor.h"

namespace rt::hip {

// Whether a value of one type may be passed as the other. `void*` stands for any handle, and `int` for any enum.
template <typename Ours, typename Theirs>
constexpr bool Matches() {
  using A = std::remove_cv_t<Ours>;
  using B = std::remove_cv_t<Theirs>;
  if constexpr (std::is_pointer_v<A> != std::is_pointer_v<B>) {
    return false;
  } else if constexpr (std::is_pointer_v<A>) {
    if constexpr (std::is_void_v<std::remove_pointer_t<A>>) {
      return !std::is_pointer_v<std::remove_pointer_t<B>>;
    } else {
      return Matches<std::remove_pointer_t<A>, std::remove_pointer_t<B>>();
    }
  } else if constexpr (std::is_class_v<A> || std::is_class_v<B>) {
    return std::is_class_v<A> && std::is_class_v<B> && sizeof(A) == sizeof(B) && alignof(A) == alignof(B);
  } else {
    return std::is_same_v<A, B> || (std::is_same_v<A, int> && std::is_enum_v<B> && sizeof(B) == sizeof(int));
  }
}

template <typename OurResult, typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool SameCall(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  if constexpr (sizeof...(Ours) != sizeof...(Theirs)) {
    return false;
  } else {
    return Matches<OurResult, TheirResult>() && (Matches<Ours, Theirs>() && ...);
  }
}

static_assert(!Matches<unsigned, size_t>() && !Matches<void*, hipStream_t*>() && !Matches<void**, hipStream_t>());
static_assert(!Matches<const MemsetParams*, const hipKernelNodeParams*>());

#define CHECK_FUNCTION(Result, name, parameters) \
  static_assert(SameCall(static_cast<Result(*) parameters>(nullptr), &::name), #name " differs");
RT_HIP_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_FIELD(Ours, Theirs, field)                                                                          \
  static_assert(offsetof(Ours, field) == offsetof(Theirs, field) && sizeof(Ours::field) == sizeof(Theirs::field), \
                #Theirs "::" #field " differs")

CHECK_FIELD(Uuid, hipUUID, bytes);
CHECK_FIELD(Dim3, dim3, x);
CHECK_FIELD(Dim3, dim3, y);
CHECK_FIELD(Dim3, dim3, z);
CHECK_FIELD(KernelNodeParams, hipKernelNodeParams, blockDim);
CHECK_FIELD(KernelNodeParams, hipKernelNodeParams, extra);
CHECK_FIELD(KernelNodeParams, hipKernelNodeParams, func);
CHECK_FIELD(KernelNodeParams, hipKernelNodeParams, gridDim);
CHECK_FIELD(KernelNodeParams, hipKernelNodeParams, kernelParams);
CHECK_FIELD(KernelNodeParams, hipKernelNodeParams, sharedMemBytes);
CHECK_FIELD(MemsetParams, hipMemsetParams, dst);
CHECK_FIELD(MemsetParams, hipMemsetParams, elementSize);
CHECK_FIELD(MemsetParams, hipMemsetParams, height);
CHECK_FIELD(MemsetParams, hipMemsetParams, pitch);
CHECK_FIELD(MemsetParams, hipMemsetParams, value);
CHECK_FIELD(MemsetParams, hipMemsetParams, width);

// From HIP 6 the headers rename the old function, but the library still exports it under its old name.
#undef hipGetDeviceProperties
#define DECLARE_POINTER(Result, name, parameters) constexpr Result(*our_##name) parameters = nullptr;
RT_HIP_PROPERTY_FUNCTIONS(DECLARE_POINTER)
#if HIP_VERSION_MAJOR >= 6
static_assert(SameCall(our_hipGetDevicePropertiesR0600, &::hipGetDevicePropertiesR0600));
static_assert(SameCall(our_hipGetDeviceProperties, &::hipGetDevicePropertiesR0000));
CHECK_FIELD(DevicePropertiesR0600, hipDeviceProp_tR0600, gcnArchName);
CHECK_FIELD(DevicePropertiesR0000, hipDeviceProp_tR0000, gcnArchName);
#else
static_assert(SameCall(our_hipGetDeviceProperties, &::hipGetDeviceProperties));
CHECK_FIELD(DevicePropertiesR0000, hipDeviceProp_t, gcnArchName);
#endif

static_assert(kErrorInvalidConfiguration == hipErrorInvalidConfiguration);
static_assert(kErrorPeerAccessAlreadyEnabled == hipErrorPeerAccessAlreadyEnabled);
static_assert(kStreamNonBlocking == hipStreamNonBlocking);
static_assert(kEventDisableTiming == hipEventDisableTiming);
static_assert(kHostMallocPortable == hipHostMallocPortable);
static_assert(kHostMallocMapped == hipHostMallocMapped);
static_assert(kHostMallocCoherent == hipHostMallocCoherent);
static_assert(kMemcpyDefault == hipMemcpyDefault);

static_assert(gpu::kInvalidValue == hipErrorInvalidValue);
static_assert(gpu::kOutOfMemory == hipErrorOutOfMemory);
static_assert(gpu::kInvalidConfiguration == hipErrorInvalidConfiguration);
static_assert(gpu::kNoDevice == hipErrorNoDevice);
static_assert(gpu::kInvalidImage == hipErrorInvalidImage);
static_assert(gpu::kNoBinaryForGpu == hipErrorNoBinaryForGpu);
static_assert(gpu::kInvalidKernelFile == hipErrorInvalidKernelFile);
static_assert(gpu::kNotFound == hipErrorNotFound);
static_assert(gpu::kNotReady == hipErrorNotReady);
static_assert(gpu::kIllegalAddress == hipErrorIllegalAddress);
static_assert(gpu::kLaunchOutOfResources == hipErrorLaunchOutOfResources);
static_assert(gpu::kPeerAccessAlreadyEnabled == hipErrorPeerAccessAlreadyEnabled);

}  // namespace rt::hip
