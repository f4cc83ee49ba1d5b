// The functions of `BaseAddon`.
#include <cinttypes>
#include <string>

#include "allocator.h"
#include "environment.h"
#include "platform/mapped_file.h"
#include "platform/sealed_pages.h"
#include "process.h"
#include "rt/call.h"
#include "statistics.h"

namespace rt {
namespace {

Environment& EnvironmentOf(Call& call) { return *static_cast<Environment*>(call.base); }

Status Initialize(Call& call) {
  EnvironmentOf(call).SetErrorMaker(call.Value(0));
  if (napi_create_external(call.env, call.base, nullptr, nullptr, &call.result) == napi_ok) {
    napi_type_tag_object(call.env, call.result, &kBaseTableTag);
  }
  return nullptr;
}

Status NewSlot(Call& call) {
  uint32_t slot;
  napi_value guard;
  if (!EnvironmentOf(call).NewSlot(&slot, &guard)) return Fail(RT_RESOURCE_EXHAUSTED, "cannot make a slot");
  call.result = call.MakeArray({call.MakeNumber(slot), guard});
  return nullptr;
}

Status ClearSlot(Call& call) {
  EnvironmentOf(call).Clear(call.Number(0));
  return nullptr;
}

template <Status (*kAllocate)(uint64_t, Ref<rt_bytes>*)>
Status AllocateBytes(Call& call) {
  uint64_t size = 0;
  Ref<rt_bytes> bytes;
  RT_TRY(call.Size(1, "size", &size));
  RT_TRY(kAllocate(size, &bytes));
  ToSlot(call.base, call.Number(0), std::move(bytes), size);
  return nullptr;
}

Status SealBytes(Call& call) {
  rt_bytes* bytes = nullptr;
  RT_TRY(call.Bytes(0, &bytes));
  return SealPages(bytes);
}

// Clean pages of a file are not the process's to free, but its descriptor is scarce: this lets some 250 pile up.
constexpr uint64_t kWeightOfMapping = 256 << 10;

Status MapWholeFile(Call& call) {
  Ref<rt_bytes> bytes;
  RT_TRY(MapFile(call.Text(1).c_str(), call.Flag(2), &bytes));
  call.result = call.MakeNumber(bytes->size);
  ToSlot(call.base, call.Number(0), std::move(bytes), kWeightOfMapping);
  return nullptr;
}

Status MapFileAgain(Call& call) {
  rt_bytes* original = nullptr;
  Ref<rt_bytes> bytes;
  RT_TRY(call.Bytes(0, &original));
  RT_TRY(RemapFile(original, &bytes));
  ToSlot(call.base, call.Number(1), std::move(bytes), kWeightOfMapping);
  return nullptr;
}

Status CheckWithin(const rt_bytes& bytes, uint64_t offset, uint64_t length) {
  if (offset <= bytes.size && length <= bytes.size - offset) return nullptr;
  return Fail(RT_OUT_OF_RANGE, "%" PRIu64 " bytes at offset %" PRIu64 " do not fit in %" PRIu64, length, offset,
              bytes.size);
}

Status ReadBytes(Call& call) {
  rt_bytes* bytes = nullptr;
  uint64_t offset = 0;
  std::span<uint8_t> target;
  RT_TRY(call.Array(2, napi_uint8_array, &target));
  RT_TRY(call.Size(1, "offset", &offset));
  RT_TRY(call.Bytes(0, &bytes));
  if (bytes->read) return ToStatus(bytes->read(bytes, offset, target.data(), target.size()));
  RT_TRY(CheckWithin(*bytes, offset, target.size()));
  std::copy_n(bytes->data + offset, target.size(), target.data());
  return nullptr;
}

Status WriteBytes(Call& call) {
  rt_bytes* bytes = nullptr;
  uint64_t offset = 0;
  std::span<const uint8_t> source;
  RT_TRY(call.Array(2, napi_uint8_array, &source));
  RT_TRY(call.Size(1, "offset", &offset));
  RT_TRY(call.Bytes(0, &bytes));
  RT_TRY(CheckWithin(*bytes, offset, source.size()));
  std::ranges::copy(source, bytes->data + offset);
  return nullptr;
}

uint64_t LargestView(napi_env env) {
  const napi_node_version* node = nullptr;
  napi_get_node_version(env, &node);
  return node && node->major >= 22 ? (uint64_t{1} << 53) - 1 : uint64_t{1} << 32;
}

Status ViewBytes(Call& call) {
  rt_bytes* bytes = nullptr;
  uint64_t offset = 0, length = 0;
  RT_TRY(call.Bytes(0, &bytes));
  RT_TRY(call.Size(1, "offset", &offset));
  RT_TRY(call.Size(2, "length", &length));
  RT_TRY(CheckWithin(*bytes, offset, length));
  if (length > LargestView(call.env)) {
    return Fail(RT_OUT_OF_RANGE, "this Node's arrays hold %" PRIu64 " bytes at most, not %" PRIu64 "; take it in parts",
                LargestView(call.env), length);
  }
  rt_retain(&bytes->object);
  const auto release = [](node_api_basic_env, void*, void* owner) { rt_release(static_cast<rt_object*>(owner)); };
  const napi_status status =
      napi_create_external_arraybuffer(call.env, bytes->data + offset, length, release, &bytes->object, &call.result);
  // After any other failure, Node has taken over the reference.
  if (status == napi_cannot_run_js || status == napi_no_external_buffers_allowed) rt_release(&bytes->object);
  if (status == napi_ok || status == napi_no_external_buffers_allowed) return nullptr;
  return Fail(RT_UNAVAILABLE, "Node made no view of native memory (status %d)", status);
}

Status HasViews(Call& call) {
  napi_value view;
  const napi_status status = napi_create_external_arraybuffer(call.env, nullptr, 0, nullptr, nullptr, &view);
  napi_get_boolean(call.env, status != napi_no_external_buffers_allowed, &call.result);
  return nullptr;
}

Status CheckBytes(Call& call) {
  rt_bytes* bytes = nullptr;
  RT_TRY(call.Bytes(0, &bytes));
  return bytes->check ? ToStatus(bytes->check(bytes)) : nullptr;
}

Status PlanFailures(Call& call) {
  uint64_t nth = 0, count = 0;
  RT_TRY(call.Size(0, "nth", &nth));
  RT_TRY(call.Size(1, "count", &count));
  call.result = call.MakeNumber(FailAllocations(nth, count));
  return nullptr;
}

Status ReadStatistics(Call& call) {
  const std::pair<const char*, int64_t> counts[] = {
      {"liveAllocations", statistics.live_allocations},
      {"liveBytes", statistics.live_bytes},
      {"peakBytes", statistics.peak_bytes},
      {"totalAllocations", statistics.total_allocations},
      {"mappedBytes", statistics.mapped_bytes},
      {"liveObjects", statistics.live_objects},
  };
  napi_create_object(call.env, &call.result);
  for (const auto& [name, count] : counts) napi_set_named_property(call.env, call.result, name, call.MakeNumber(count));
  return nullptr;
}

napi_value Export(napi_env env, napi_value exports) {
  __atomic_store_n(&process_table, &kProcess, __ATOMIC_RELEASE);
  rt_base* base = Environment::Create(env);
  Define<Initialize>(env, exports, base, "initialize");
  Define<NewSlot, 0>(env, exports, base, "newSlot");
  Define<ClearSlot, 1>(env, exports, base, "clearSlot");
  Define<AllocateBytes<AllocateZeroedBytes>>(env, exports, base, "allocateBytes");
  Define<AllocateBytes<AllocatePages>>(env, exports, base, "allocatePages");
  Define<SealBytes>(env, exports, base, "sealPages");
  Define<MapWholeFile>(env, exports, base, "mapFile");
  Define<MapFileAgain>(env, exports, base, "remapFile");
  Define<ReadBytes>(env, exports, base, "readBytes");
  Define<WriteBytes>(env, exports, base, "writeBytes");
  Define<ViewBytes>(env, exports, base, "viewBytes");
  Define<HasViews>(env, exports, base, "hasViews");
  Define<CheckBytes, 1>(env, exports, base, "checkBytes");
  Define<PlanFailures>(env, exports, base, "failAllocations");
  Define<ReadStatistics>(env, exports, base, "statistics");
  return exports;
}

}  // namespace
}  // namespace rt

NAPI_MODULE_INIT() { return rt::Export(env, exports); }
