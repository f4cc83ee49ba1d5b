#include <cstring>
#include <mutex>

#include "hip_api.h"
#include "library.h"
#include "vendor.h"

namespace rt::hip {
namespace {

using namespace gpu;

void* Pointer(uint64_t address) { return reinterpret_cast<void*>(address); }

// HIP counts the threads along each dimension in 32 bits, and not every release checks that they fit.
bool Overflows(const Launch& launch) {
  for (int i = 0; i < 3; i++) {
    if (uint64_t{launch.grid[i]} * launch.block[i] > UINT32_MAX) return true;
  }
  return false;
}

// The compiler's kernels for HIP declare all their shared memory themselves, so no launch asks for any.
KernelNodeParams ParametersOf(const Launch& launch) {
  auto [grid, block] = std::pair(launch.grid, launch.block);
  return {{block[0], block[1], block[2]}, nullptr, launch.function, {grid[0], grid[1], grid[2]}, launch.arguments, 0};
}

MemsetParams ParametersOf(const Fill& fill) {
  return {Pointer(fill.address), fill.element_size, 1, 0, fill.value, fill.count};
}

template <typename Properties>
Result ReadArchitecture(Error (*get)(Properties*, int), int ordinal, std::string* architecture) {
  Properties properties = {};
  Result result = get(&properties, ordinal);
  // Features follow the name, as in gfx942:sramecc+:xnack-.
  architecture->assign(properties.gcnArchName, strcspn(properties.gcnArchName, ":"));
  return result;
}

// HIP numbers the nodes of all graphs with a counter that is not atomic, and may skip a node whose number it has seen.
std::mutex graph_mutex;

template <typename... Parameters>
Result OneAtATime(Error (*call)(Parameters...), std::type_identity_t<Parameters>... arguments) {
  std::lock_guard lock(graph_mutex);
  return call(arguments...);
}

class HipVendor final : public Vendor {
 public:
  explicit HipVendor(Symbols& symbols) {
    RT_HIP_FUNCTIONS(RT_REQUIRE_FUNCTION)
    RT_HIP_PROPERTY_FUNCTIONS(RT_FIND_FUNCTION)
    if (!hipGetDevicePropertiesR0600 && !hipGetDeviceProperties) symbols.Lack("hipGetDeviceProperties");
  }

  std::string Explain(Result result) const override {
    return ExplainAs(result, hipGetErrorName(result), hipGetErrorString(result));
  }
  Result Initialize() const override {
    // With no GPU, hipInit blames an invalid device. Counting gives the true reason.
    int count;
    Result result = hipInit(0);
    return result != kSuccess && hipGetDeviceCount(&count) == kNoDevice ? kNoDevice : result;
  }
  Result CountDevices(int* count) const override { return hipGetDeviceCount(count); }
  Result Describe(int ordinal, Description* device) const override {
    if (Result result = hipDeviceGetName(device->name, sizeof device->name, ordinal)) return result;
    if (Result result = hipDeviceGetUuid(reinterpret_cast<Uuid*>(device->uuid), ordinal)) return result;
    if (Result result = hipDeviceTotalMem(&device->memory_bytes, ordinal)) return result;
    if (!hipGetDevicePropertiesR0600) return ReadArchitecture(hipGetDeviceProperties, ordinal, &device->architecture);
    return ReadArchitecture(hipGetDevicePropertiesR0600, ordinal, &device->architecture);
  }
  Result OpenContext(Context*) const override { return kSuccess; }
  void CloseContext(const Context&) const override {}

  Result Enter(const Context& context, int* previous) const override {
    if (Result result = hipGetDevice(previous)) return result;
    return *previous == context.ordinal ? kSuccess : hipSetDevice(context.ordinal);
  }
  void Leave(const Context& context, int previous) const override {
    if (previous != context.ordinal) hipSetDevice(previous);
  }

  Result CanAccessPeer(const Context& context, const Context& peer, int* can) const override {
    return hipDeviceCanAccessPeer(can, context.ordinal, peer.ordinal);
  }
  Result EnablePeerAccess(const Context& peer) const override {
    Result result = hipDeviceEnablePeerAccess(peer.ordinal, 0);
    // Other libraries on this thread would take it for an error of their own.
    if (result == kErrorPeerAccessAlreadyEnabled) hipGetLastError();
    return result;
  }

  Result Allocate(uint64_t size, uint64_t* address) const override {
    void* memory = nullptr;
    Result result = hipMalloc(&memory, size);
    *address = reinterpret_cast<uint64_t>(memory);
    return result;
  }
  void Free(uint64_t address) const override { hipFree(Pointer(address)); }
  Result AllocatePinned(uint64_t size, void** host) const override {
    return hipHostMalloc(host, size, kHostMallocPortable | kHostMallocMapped | kHostMallocCoherent);
  }
  Result AddressOfPinned(void* host, uint64_t* address) const override {
    void* memory = nullptr;
    Result result = hipHostGetDevicePointer(&memory, host, 0);
    *address = reinterpret_cast<uint64_t>(memory);
    return result;
  }
  void FreePinned(void* host) const override { hipHostFree(host); }

  Result CreateStream(Stream* stream) const override { return hipStreamCreateWithFlags(stream, kStreamNonBlocking); }
  void DestroyStream(Stream stream) const override { hipStreamDestroy(stream); }
  Result SynchronizeStream(Stream stream) const override { return hipStreamSynchronize(stream); }

  Result CreateEvent(bool timed, Event* event) const override {
    return hipEventCreateWithFlags(event, timed ? 0 : kEventDisableTiming);
  }
  void DestroyEvent(Event event) const override { hipEventDestroy(event); }
  Result RecordEvent(Event event, Stream stream) const override { return hipEventRecord(event, stream); }
  Result QueryEvent(Event event) const override { return hipEventQuery(event); }
  Result SynchronizeEvent(Event event) const override { return hipEventSynchronize(event); }
  Result MillisecondsBetween(Event start, Event end, float* milliseconds) const override {
    return hipEventElapsedTime(milliseconds, start, end);
  }

  Result LoadModule(const void* image, Module* module, std::string*) const override {
    return hipModuleLoadDataEx(module, image, 0, nullptr, nullptr);
  }
  void UnloadModule(Module module) const override { hipModuleUnload(module); }
  Result FindFunction(Module module, const char* name, uint32_t, Function* function) const override {
    return hipModuleGetFunction(function, module, name);
  }

  Result Enqueue(Stream stream, const Launch& launch) const override {
    if (Overflows(launch)) return kErrorInvalidConfiguration;
    return hipModuleLaunchKernel(launch.function, launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0],
                                 launch.block[1], launch.block[2], 0, stream, launch.arguments, nullptr);
  }
  Result Enqueue(Stream stream, const Fill& fill) const override {
    if (fill.element_size == 1) return hipMemsetD8Async(Pointer(fill.address), fill.value, fill.count, stream);
    if (fill.element_size == 2) return hipMemsetD16Async(Pointer(fill.address), fill.value, fill.count, stream);
    return hipMemsetD32Async(Pointer(fill.address), fill.value, fill.count, stream);
  }
  Result Enqueue(Stream stream, const Copy& copy) const override {
    return hipMemcpyAsync(Pointer(copy.target), Pointer(copy.source), copy.length, kMemcpyDefault, stream);
  }

  Result CreateGraph(GraphTemplate* graph) const override { return OneAtATime(hipGraphCreate, graph, 0); }
  void DestroyGraph(GraphTemplate graph) const override { OneAtATime(hipGraphDestroy, graph); }
  Result AddJoin(const NodePlace& place, GraphNode* node) const override {
    return OneAtATime(hipGraphAddEmptyNode, node, place.graph, place.after.data(), place.after.size());
  }
  Result AddNode(const NodePlace& place, const Launch& launch, GraphNode* node) const override {
    if (Overflows(launch)) return kErrorInvalidConfiguration;
    KernelNodeParams parameters = ParametersOf(launch);
    return OneAtATime(hipGraphAddKernelNode, node, place.graph, place.after.data(), place.after.size(), &parameters);
  }
  Result AddNode(const NodePlace& place, const Fill& fill, GraphNode* node) const override {
    MemsetParams parameters = ParametersOf(fill);
    return OneAtATime(hipGraphAddMemsetNode, node, place.graph, place.after.data(), place.after.size(), &parameters);
  }
  Result AddNode(const NodePlace& place, const Copy& copy, GraphNode* node) const override {
    return OneAtATime(hipGraphAddMemcpyNode1D, node, place.graph, place.after.data(), place.after.size(),
                      Pointer(copy.target), Pointer(copy.source), copy.length, kMemcpyDefault);
  }
  Result Instantiate(GraphTemplate graph, GraphInstance* instance) const override {
    return OneAtATime(hipGraphInstantiate, instance, graph, nullptr, nullptr, 0);
  }
  void DestroyInstance(GraphInstance instance) const override { OneAtATime(hipGraphExecDestroy, instance); }
  Result UpdateNode(const NodeOfInstance& at, const Launch& launch) const override {
    if (Overflows(launch)) return kErrorInvalidConfiguration;
    KernelNodeParams parameters = ParametersOf(launch);
    return OneAtATime(hipGraphExecKernelNodeSetParams, at.instance, at.node, &parameters);
  }
  Result UpdateNode(const NodeOfInstance& at, const Fill& fill) const override {
    MemsetParams parameters = ParametersOf(fill);
    return OneAtATime(hipGraphExecMemsetNodeSetParams, at.instance, at.node, &parameters);
  }
  Result UpdateNode(const NodeOfInstance& at, const Copy& copy) const override {
    return OneAtATime(hipGraphExecMemcpyNodeSetParams1D, at.instance, at.node, Pointer(copy.target),
                      Pointer(copy.source), copy.length, kMemcpyDefault);
  }
  Result LaunchGraph(GraphInstance instance, Stream stream) const override { return hipGraphLaunch(instance, stream); }
  // Each update of a node takes device memory for its arguments, which HIP 6.3 gives back only with the instance.
  uint64_t MostUpdates() const override { return 256; }

 private:
  RT_HIP_FUNCTIONS(RT_DECLARE_FUNCTION)
  RT_HIP_PROPERTY_FUNCTIONS(RT_DECLARE_FUNCTION)
};

}  // namespace
}  // namespace rt::hip

const char rt::gpu::kDriverName[] = "hip";

std::unique_ptr<rt::gpu::Vendor> rt::gpu::BindVendor(Symbols& symbols) {
  return std::make_unique<hip::HipVendor>(symbols);
}
