// What differs between GPU vendors. Each driver implements this over its library, and all else is shared.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace rt::gpu {

// The vendor's own error code. CUDA and HIP agree on the numbers below.
using Result = int;
inline constexpr Result kSuccess = 0;
inline constexpr Result kInvalidValue = 1;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kInvalidConfiguration = 9;
inline constexpr Result kNoDevice = 100;
inline constexpr Result kInvalidImage = 200;
inline constexpr Result kNoBinaryForGpu = 209;
inline constexpr Result kInvalidKernelFile = 218;
inline constexpr Result kUnsupportedPtxVersion = 222;  // CUDA alone
inline constexpr Result kNotFound = 500;
inline constexpr Result kNotReady = 600;
inline constexpr Result kIllegalAddress = 700;
inline constexpr Result kLaunchOutOfResources = 701;
inline constexpr Result kPeerAccessAlreadyEnabled = 704;

// The vendor's opaque handles.
using Stream = void*;
using Event = void*;
using Module = void*;
using Function = void*;
using GraphTemplate = void*;
using GraphInstance = void*;
using GraphNode = void*;

struct Description {
  char name[256];
  char uuid[16];
  std::string architecture;
  size_t memory_bytes;
};

struct Context {
  int ordinal;
  void* handle;  // null where the vendor goes by the ordinal
};

struct Launch {
  Function function;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t shared_bytes;
  void** arguments;
};

struct Fill {
  uint64_t address;  // a multiple of `element_size`
  uint32_t value;
  uint32_t element_size;  // 1, 2 or 4
  uint64_t count;
};

// Between any two of: this device's memory, pinned memory, a peer's memory.
struct Copy {
  uint64_t target;
  uint64_t source;
  uint64_t length;
};

// Where a new node goes, and what it waits for.
struct NodePlace {
  const Context& context;
  GraphTemplate graph;
  std::span<const GraphNode> after;
};

struct NodeOfInstance {
  const Context& context;
  GraphInstance instance;
  GraphNode node;
};

class Vendor {
 public:
  virtual ~Vendor() = default;

  // As in "hipErrorOutOfMemory (out of memory)".
  virtual std::string Explain(Result) const = 0;
  virtual Result Initialize() const = 0;
  virtual Result CountDevices(int* count) const = 0;
  virtual Result Describe(int ordinal, Description*) const = 0;
  virtual Result OpenContext(Context*) const = 0;
  virtual void CloseContext(const Context&) const = 0;

  // All that follows `Leave` needs the calling thread to have entered the context.
  virtual Result Enter(const Context&, int* previous) const = 0;
  virtual void Leave(const Context&, int previous) const = 0;

  virtual Result CanAccessPeer(const Context&, const Context& peer, int* can) const = 0;
  virtual Result EnablePeerAccess(const Context& peer) const = 0;

  virtual Result Allocate(uint64_t size, uint64_t* address) const = 0;
  virtual void Free(uint64_t address) const = 0;
  virtual Result AllocatePinned(uint64_t size, void** host) const = 0;
  virtual Result AddressOfPinned(void* host, uint64_t* address) const = 0;
  virtual void FreePinned(void* host) const = 0;

  virtual Result CreateStream(Stream*) const = 0;
  virtual void DestroyStream(Stream) const = 0;
  virtual Result SynchronizeStream(Stream) const = 0;

  virtual Result CreateEvent(bool timed, Event*) const = 0;
  virtual void DestroyEvent(Event) const = 0;
  virtual Result RecordEvent(Event, Stream) const = 0;
  virtual Result QueryEvent(Event) const = 0;
  virtual Result SynchronizeEvent(Event) const = 0;
  virtual Result MillisecondsBetween(Event start, Event end, float*) const = 0;

  // `image` ends with a zero byte and outlives the module. `log` gets what the vendor's compiler had to say.
  virtual Result LoadModule(const void* image, Module*, std::string* log) const = 0;
  virtual void UnloadModule(Module) const = 0;
  virtual Result FindFunction(Module, const char* name, uint32_t shared_bytes, Function*) const = 0;

  virtual Result Enqueue(Stream, const Launch&) const = 0;
  virtual Result Enqueue(Stream, const Fill&) const = 0;
  virtual Result Enqueue(Stream, const Copy&) const = 0;

  virtual Result CreateGraph(GraphTemplate*) const = 0;
  virtual void DestroyGraph(GraphTemplate) const = 0;
  virtual Result AddJoin(const NodePlace&, GraphNode*) const = 0;
  virtual Result AddNode(const NodePlace&, const Launch&, GraphNode*) const = 0;
  virtual Result AddNode(const NodePlace&, const Fill&, GraphNode*) const = 0;
  virtual Result AddNode(const NodePlace&, const Copy&, GraphNode*) const = 0;
  virtual Result Instantiate(GraphTemplate, GraphInstance*) const = 0;
  virtual void DestroyInstance(GraphInstance) const = 0;
  virtual Result UpdateNode(const NodeOfInstance&, const Launch&) const = 0;
  virtual Result UpdateNode(const NodeOfInstance&, const Fill&) const = 0;
  virtual Result UpdateNode(const NodeOfInstance&, const Copy&) const = 0;
  virtual Result LaunchGraph(GraphInstance, Stream) const = 0;
  // How many times an instance's nodes may each be updated before it must be made anew.
  virtual uint64_t MostUpdates() const { return UINT64_MAX; }
};

// For `Explain`. A vendor may have no name or no text for a result.
inline std::string ExplainAs(Result result, const char* name, const char* text) {
  std::string explanation = name ? name : "error " + std::to_string(result);
  return text && explanation != text ? explanation + " (" + text + ")" : explanation;
}

class Symbols;

// Each driver defines these two. The result is used only where `symbols` lacked nothing.
std::unique_ptr<Vendor> BindVendor(Symbols& symbols);
// The scheme of the driver's URIs.
extern const char kDriverName[];

}  // namespace rt::gpu
