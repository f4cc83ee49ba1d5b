// The functions of src/native.ts for devices, buffers and what is recorded for them.
#include "environment.h"
#include "platform.h"
#include "transfer.h"

namespace rt::hal {
namespace {

Status CreateDevice(BlockCall& call) {
  uint32_t out = call.reader.Word();
  auto driven = Ref<rt_device>::Share(call.reader.Optional<rt_device>(RT_KIND_DRIVER_DEVICE));
  uint64_t pool_limit = call.reader.Size();
  auto* pool_owner = call.reader.Optional<Device>();
  RT_TRY(call.reader.Check());
  if (!driven) driven = MakeHostDevice();
  RT_TRY(CheckDriver(*driven));
  Ref<Device> device =
      Make<Device>(driven, pool_limit, pool_owner ? pool_owner->pool : nullptr, call.environment.scheduler);
  call.Answer({double(driven->shares_host_memory), double(device->is_asynchronous()), double(device->queue->serial)});
  ToSlot(call.environment.base, out, std::move(device));
  return nullptr;
}

Status DeviceStatistics(BlockCall& call) {
  auto* device = call.reader.Required<Device>();
  RT_TRY(call.reader.Check());
  uint64_t pooled_bytes = 0;
  Usage counts = device->pool->Read(device->usage, &pooled_bytes);
  call.Answer({double(counts.allocated_bytes), double(counts.freed_bytes), double(counts.peak_bytes),
               double(counts.allocations), double(counts.frees), double(pooled_bytes)});
  return nullptr;
}

Status TrimDevice(BlockCall& call) {
  auto* device = call.reader.Required<Device>();
  uint64_t bytes = call.reader.Length();
  RT_TRY(call.reader.Check());
  device->pool->Trim(bytes);
  return nullptr;
}

Status Allocate(BlockCall& call) {
  uint32_t out = call.reader.Word();
  uint32_t device_slot = BlockReader(call.reader).Word();
  auto* device = call.reader.Required<Device>();
  rt_memory_kind kind = call.reader.Flag() ? RT_MEMORY_STAGING : RT_MEMORY_DEVICE;
  uint64_t size = call.reader.Size();
  bool is_later = call.reader.Flag();
  RT_TRY(call.reader.Check());
  Ref<Allocation> allocation = Make<Allocation>(Ref<Device>::Share(device), kind, size);
  if (call.environment.recorder) allocation->SetRecorder(call.environment.recorder);
  if (!is_later) RT_TRY(allocation->Commit());
  ToSlot(call.environment.base, out, std::move(allocation), std::min<uint64_t>(size, 1ull << 40) + sizeof(Allocation));
  // The pool will keep this memory, and a forgotten device would otherwise look small to the collector.
  if (size > device->weight && size <= device->pool->limit()) {
    device->weight = size;
    ToSlot(call.environment.base, device_slot, Ref<Device>::Share(device), size);
  }
  return nullptr;
}

Status WrapBytes(BlockCall& call) {
  uint32_t out = call.reader.Word();
  auto* host = call.reader.Required<Device>();
  auto* bytes = call.reader.Required<rt_bytes>(RT_KIND_BYTES);
  uint64_t offset = call.reader.Size();
  uint64_t length = call.reader.Size();
  bool immutable = call.reader.Flag();
  RT_TRY(call.reader.Check());
  if (offset + length > bytes->size) return Fail(RT_OUT_OF_RANGE, "the range to wrap lies outside its bytes");
  ToSlot(call.environment.base, out,
         Make<Allocation>(Ref<Device>::Share(host), Ref<rt_bytes>::Share(bytes), offset, length, immutable));
  return nullptr;
}

Status Deallocate(BlockCall& call) {
  auto* allocation = call.reader.Required<Allocation>();
  RT_TRY(call.reader.Check());
  allocation->Deallocate();
  return nullptr;
}

Status MakeImmutable(BlockCall& call) {
  auto* allocation = call.reader.Required<Allocation>();
  RT_TRY(call.reader.Check());
  allocation->MakeImmutable();
  return nullptr;
}

Status Relocate(BlockCall& call) {
  uint32_t out = call.reader.Word();
  auto* source = call.reader.Required<Allocation>();
  auto* device = call.reader.Required<Device>();
  RT_TRY(call.reader.Check());
  call.Answer({0});
  // Queued work, a plan or a mapping would go on using the old memory.
  if (__atomic_load_n(&source->object.references, __ATOMIC_ACQUIRE) > 1) return nullptr;
  Ref<Allocation> target;
  RT_TRY(WithPin(*source, [&]() -> Status {
    if (source->IsReachableFrom(*device)) return nullptr;
    target = Make<Allocation>(Ref<Device>::Share(device), RT_MEMORY_DEVICE, source->size());
    RT_TRY(target->Commit());
    Transfer transfer{{source, 0, source->size()}, {target.get(), 0, source->size()}};
    return RunTransfers({&transfer, 1}, nullptr);
  }));
  if (!target) return nullptr;
  call.Answer({1});
  ToSlot(call.environment.base, out, std::move(target), source->size());
  return nullptr;
}

// Reads a buffer and an offset, and checks that `length` bytes follow it; without one, it reads the length too.
Status ReadRange(BlockCall& call, Range* range, uint64_t length = kWhole) {
  *range = {call.reader.Required<Allocation>(), call.reader.Size(), length == kWhole ? call.reader.Size() : length};
  RT_TRY(call.reader.Check());
  return CheckRange(*range->allocation, range->offset, range->length);
}

// Holds a pin for as long as it lives.
struct Mapping : rt_bytes {
  static constexpr uint32_t kKind = RT_KIND_BYTES;

  explicit Mapping(Allocation* pinned) : rt_bytes{}, allocation(Ref<Allocation>::Share(pinned)) {}
  ~Mapping() { allocation->Unpin(); }

  const Ref<Allocation> allocation;
};

Status Map(BlockCall& call) {
  uint32_t out = call.reader.Word();
  Range range;
  RT_TRY(ReadRange(call, &range));
  RT_TRY(range.allocation->Pin());
  Ref<Mapping> mapping = Make<Mapping>(range.allocation);
  uint8_t* host = range.allocation->memory().host;
  if (!host)
    return Fail(RT_FAILED_PRECONDITION, "the host cannot map this buffer; read it, or allocate it as hostVisible");
  mapping->data = host + range.offset;
  mapping->size = range.length;
  ToSlot(call.environment.base, out, std::move(mapping), range.length);
  return nullptr;
}

template <bool kIsWrite>
Status Copy(BlockCall& call) {
  napi_typedarray_type type;
  size_t length = 0;
  void* data = nullptr;
  // This comes first, because it can run a collection.
  napi_status found = napi_get_typedarray_info(call.env, call.argument, &type, &length, &data, nullptr, nullptr);
  if (found != napi_ok || type != napi_uint8_array) return Fail(RT_INVALID_ARGUMENT, "expected a Uint8Array");
  Range range;
  RT_TRY(ReadRange(call, &range, length));
  Allocation& allocation = *range.allocation;
  if (!kIsWrite) ExpectWholeWrite(data, length);
  return WithPin(allocation, [&] {
    return kIsWrite ? allocation.Write(range.offset, data, length) : allocation.Read(range.offset, data, length);
  });
}

Status Load(BlockCall& call) {
  Range range;
  RT_TRY(ReadRange(call, &range));
  uint32_t value = 0;
  uint64_t length = std::min(range.length, sizeof value);
  RT_TRY(WithPin(*range.allocation, [&] { return range.allocation->Read(range.offset, &value, length); }));
  call.Answer({double(value)});
  return nullptr;
}

Status ExportNames(BlockCall& call) {
  auto executable = Ref<rt_executable>::Share(call.reader.Required<rt_executable>(RT_KIND_EXECUTABLE));
  RT_TRY(call.reader.Check());
  napi_create_array_with_length(call.env, executable->export_count, &call.result);
  for (uint32_t ordinal = 0; ordinal < executable->export_count; ordinal++) {
    napi_value name = nullptr;
    napi_create_string_utf8(call.env, executable->exports[ordinal].name, NAPI_AUTO_LENGTH, &name);
    napi_set_element(call.env, call.result, ordinal, name);
  }
  return nullptr;
}

Status DescribeChannel(BlockCall& call) {
  auto* channel = call.reader.Required<rt_channel>(RT_KIND_CHANNEL);
  RT_TRY(call.reader.Check());
  call.Answer({double(channel->rank), double(channel->count)});
  return nullptr;
}

Status CreatePlan(BlockCall& call) {
  uint32_t out = call.reader.Word();
  auto* device = call.reader.Required<Device>();
  bool is_reusable = call.reader.Flag();
  RT_TRY(call.reader.Check());
  Ref<Plan> plan;
  RT_TRY(Plan::Decode(Ref<Device>::Share(device), is_reusable, call.reader, &plan));
  uint64_t size = plan->commands.size() * sizeof(rt_command) + plan->ranges.size() * sizeof(PlannedRange);
  ToSlot(call.environment.base, out, std::move(plan), size + sizeof(Plan));
  return nullptr;
}

constexpr Function kMemoryFunctions[] = {
    {"createDevice", CreateDevice},
    {"deviceStatistics", DeviceStatistics},
    {"trimDevice", TrimDevice},
    {"allocate", Allocate},
    {"wrapBytes", WrapBytes},
    {"deallocate", Deallocate},
    {"makeImmutable", MakeImmutable},
    {"relocate", Relocate},
    {"map", Map},
    {"read", Copy<false>},
    {"write", Copy<true>},
    {"load", Load},
    {"exportNames", ExportNames},
    {"describeChannel", DescribeChannel},
    {"createPlan", CreatePlan},
};

}  // namespace

std::span<const Function> MemoryFunctions() { return kMemoryFunctions; }

}  // namespace rt::hal
