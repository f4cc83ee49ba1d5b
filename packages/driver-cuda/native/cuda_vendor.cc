#include "cuda_api.h"
#include "library.h"
#include "vendor.h"

namespace rt::cuda {
namespace {

using namespace gpu;

KernelNodeParams ParametersOf(const Launch& launch) {
  auto [x, y, z] = launch.grid;
  auto [width, height, depth] = launch.block;
  return {launch.function, {x, y, z}, {width, height, depth}, launch.shared_bytes, launch.arguments, nullptr};
}

MemsetNodeParams ParametersOf(const Fill& fill) {
  return {fill.address, 0, fill.value, fill.element_size, fill.count, 1};
}

CopyNodeParams ParametersOf(const Copy& copy) {
  CopyNodeParams parameters = {{}, {}, copy.length, 1, 1};
  parameters.source.memory_type = parameters.target.memory_type = kMemoryTypeUnified;
  parameters.source.address = copy.source;
  parameters.target.address = copy.target;
  return parameters;
}

// It works in each device's primary context, which other CUDA libraries in the process share.
class CudaVendor final : public Vendor {
 public:
  explicit CudaVendor(Symbols& symbols){RT_CUDA_FUNCTIONS(RT_REQUIRE_FUNCTION)}

  std::string Explain(Result result) const override {
    const char *name = nullptr, *text = nullptr;
    cuGetErrorName(result, &name);
    cuGetErrorString(result, &text);
    return ExplainAs(result, name, text);
  }
  Result Initialize() const override { return cuInit(0); }
  Result CountDevices(int* count) const override { return cuDeviceGetCount(count); }
  Result Describe(int ordinal, Description* description) const override {
    int device = DeviceAt(ordinal), major, minor;
    if (Result result = cuDeviceGetName(description->name, sizeof description->name, device)) return result;
    if (Result result = cuDeviceGetUuid_v2(description->uuid, device)) return result;
    if (Result result = cuDeviceGetAttribute(&major, kDeviceAttributeCapabilityMajor, device)) return result;
    if (Result result = cuDeviceGetAttribute(&minor, kDeviceAttributeCapabilityMinor, device)) return result;
    description->architecture = "sm_" + std::to_string(10 * major + minor);
    return cuDeviceTotalMem_v2(&description->memory_bytes, device);
  }
  Result OpenContext(Context* context) const override {
    return cuDevicePrimaryCtxRetain(&context->handle, DeviceAt(context->ordinal));
  }
  void CloseContext(const Context& context) const override { cuDevicePrimaryCtxRelease_v2(DeviceAt(context.ordinal)); }

  Result Enter(const Context& context, int*) const override { return cuCtxPushCurrent_v2(context.handle); }
  void Leave(const Context&, int) const override {
    void* popped;
    cuCtxPopCurrent_v2(&popped);
  }

  Result CanAccessPeer(const Context& context, const Context& peer, int* can) const override {
    return cuDeviceCanAccessPeer(can, DeviceAt(context.ordinal), DeviceAt(peer.ordinal));
  }
  Result EnablePeerAccess(const Context& peer) const override { return cuCtxEnablePeerAccess(peer.handle, 0); }

  Result Allocate(uint64_t size, uint64_t* address) const override { return cuMemAlloc_v2(address, size); }
  void Free(uint64_t address) const override { cuMemFree_v2(address); }
  Result AllocatePinned(uint64_t size, void** host) const override {
    return cuMemHostAlloc(host, size, kHostAllocPortable | kHostAllocDeviceMap);
  }
  Result AddressOfPinned(void* host, uint64_t* address) const override {
    return cuMemHostGetDevicePointer_v2(address, host, 0);
  }
  void FreePinned(void* host) const override { cuMemFreeHost(host); }

  Result CreateStream(Stream* stream) const override { return cuStreamCreate(stream, kStreamNonBlocking); }
  void DestroyStream(Stream stream) const override { cuStreamDestroy_v2(stream); }
  Result SynchronizeStream(Stream stream) const override { return cuStreamSynchronize(stream); }

  Result CreateEvent(bool timed, Event* event) const override {
    return cuEventCreate(event, timed ? 0 : kEventDisableTiming);
  }
  void DestroyEvent(Event event) const override { cuEventDestroy_v2(event); }
  Result RecordEvent(Event event, Stream stream) const override { return cuEventRecord(event, stream); }
  Result QueryEvent(Event event) const override { return cuEventQuery(event); }
  Result SynchronizeEvent(Event event) const override { return cuEventSynchronize(event); }
  Result MillisecondsBetween(Event start, Event end, float* milliseconds) const override {
    return cuEventElapsedTime(milliseconds, start, end);
  }

  Result LoadModule(const void* image, Module* module, std::string* log) const override {
    char text[1024] = {};
    int options[] = {kJitErrorLogBuffer, kJitErrorLogBufferSize};
    void* values[] = {text, reinterpret_cast<void*>(sizeof text - 1)};
    Result result = cuModuleLoadDataEx(module, image, 2, options, values);
    *log = text;
    if (result == kUnsupportedPtxVersion) *log = TooOld() + (log->empty() ? "" : " (" + *log + ")");
    return result;
  }
  void UnloadModule(Module module) const override { cuModuleUnload(module); }
  Result FindFunction(Module module, const char* name, uint32_t shared_bytes, Function* function) const override {
    if (Result result = cuModuleGetFunction(function, module, name)) return result;
    return cuFuncSetAttribute(*function, kFunctionAttributeMaxDynamicSharedBytes, shared_bytes);
  }

  Result Enqueue(Stream stream, const Launch& launch) const override {
    return cuLaunchKernel(launch.function, launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0],
                          launch.block[1], launch.block[2], launch.shared_bytes, stream, launch.arguments, nullptr);
  }
  Result Enqueue(Stream stream, const Fill& fill) const override {
    if (fill.element_size == 1) return cuMemsetD8Async(fill.address, fill.value, fill.count, stream);
    if (fill.element_size == 2) return cuMemsetD16Async(fill.address, fill.value, fill.count, stream);
    return cuMemsetD32Async(fill.address, fill.value, fill.count, stream);
  }
  Result Enqueue(Stream stream, const Copy& copy) const override {
    return cuMemcpyAsync(copy.target, copy.source, copy.length, stream);
  }

  Result CreateGraph(GraphTemplate* graph) const override { return cuGraphCreate(graph, 0); }
  void DestroyGraph(GraphTemplate graph) const override { cuGraphDestroy(graph); }
  Result AddJoin(const NodePlace& place, GraphNode* node) const override {
    return cuGraphAddEmptyNode(node, place.graph, place.after.data(), place.after.size());
  }
  Result AddNode(const NodePlace& place, const Launch& launch, GraphNode* node) const override {
    KernelNodeParams parameters = ParametersOf(launch);
    return cuGraphAddKernelNode(node, place.graph, place.after.data(), place.after.size(), &parameters);
  }
  Result AddNode(const NodePlace& place, const Fill& fill, GraphNode* node) const override {
    MemsetNodeParams parameters = ParametersOf(fill);
    void* context = place.context.handle;
    return cuGraphAddMemsetNode(node, place.graph, place.after.data(), place.after.size(), &parameters, context);
  }
  Result AddNode(const NodePlace& place, const Copy& copy, GraphNode* node) const override {
    CopyNodeParams parameters = ParametersOf(copy);
    void* context = place.context.handle;
    return cuGraphAddMemcpyNode(node, place.graph, place.after.data(), place.after.size(), &parameters, context);
  }
  Result Instantiate(GraphTemplate graph, GraphInstance* instance) const override {
    return cuGraphInstantiateWithFlags(instance, graph, 0);
  }
  void DestroyInstance(GraphInstance instance) const override { cuGraphExecDestroy(instance); }
  Result UpdateNode(const NodeOfInstance& at, const Launch& launch) const override {
    KernelNodeParams parameters = ParametersOf(launch);
    return cuGraphExecKernelNodeSetParams(at.instance, at.node, &parameters);
  }
  Result UpdateNode(const NodeOfInstance& at, const Fill& fill) const override {
    MemsetNodeParams parameters = ParametersOf(fill);
    return cuGraphExecMemsetNodeSetParams(at.instance, at.node, &parameters, at.context.handle);
  }
  Result UpdateNode(const NodeOfInstance& at, const Copy& copy) const override {
    CopyNodeParams parameters = ParametersOf(copy);
    return cuGraphExecMemcpyNodeSetParams(at.instance, at.node, &parameters, at.context.handle);
  }
  Result LaunchGraph(GraphInstance instance, Stream stream) const override { return cuGraphLaunch(instance, stream); }

 private:
  std::string TooOld() const {
    int version = 0;
    cuDriverGetVersion(&version);
    return "NVIDIA's driver is too old for this module, as it is for CUDA " + std::to_string(version / 1000) + "." +
           std::to_string(version % 1000 / 10) + "; update it, or compile for cuda:sm_80, which needs CUDA 11.6";
  }

  // Gives -1 for a bad ordinal, which the next call then refuses.
  int DeviceAt(int ordinal) const {
    int device = -1;
    cuDeviceGet(&device, ordinal);
    return device;
  }

  RT_CUDA_FUNCTIONS(RT_DECLARE_FUNCTION)
};

}  // namespace
}  // namespace rt::cuda

const char rt::gpu::kDriverName[] = "cuda";

std::unique_ptr<rt::gpu::Vendor> rt::gpu::BindVendor(Symbols& symbols) {
  return std::make_unique<cuda::CudaVendor>(symbols);
}
