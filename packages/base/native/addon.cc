// The functions of `BaseAddon`. They use Node-API directly, since its C++ wrapper aborts in a worker that is ending.
#include <cinttypes>
#include <string>

#include "allocator.h"
#include "environment.h"
#include "platform/mapped_file.h"
#include "process.h"
#include "rt/binding.h"
#include "statistics.h"

namespace rt {
namespace {

struct Call {
  static constexpr size_t kMostArguments = 3;

  napi_env env;
  Environment* environment;
  napi_value arguments[kMostArguments];
  napi_value result;

  // Anything but a number names the slot that is always empty.
  uint32_t Slot() const {
    uint32_t slot = 0;
    napi_get_value_uint32(env, arguments[0], &slot);
    return slot;
  }

  Status Size(size_t index, const char* what, uint64_t* size) const {
    double value;
    if (napi_get_value_double(env, arguments[index], &value) != napi_ok || !(value >= 0)) {
      return Fail(RT_INVALID_ARGUMENT, "%s: expected a number from 0", what);
    }
    *size = static_cast<uint64_t>(std::min(value, 0x1p63));
    return nullptr;
  }

  Status Bytes(rt_bytes** bytes) const { return FromSlot(environment, Slot(), RT_KIND_BYTES, "block of bytes", bytes); }

  napi_value Number(double value) const {
    napi_value number = nullptr;
    napi_create_double(env, value, &number);
    return number;
  }
};

Status Initialize(Call& call) {
  call.environment->SetErrorMaker(call.arguments[0]);
  rt_base* table = call.environment;
  if (napi_create_external(call.env, table, nullptr, nullptr, &call.result) == napi_ok) {
    napi_type_tag_object(call.env, call.result, &kBaseTableTag);
  }
  return nullptr;
}

Status NewSlot(Call& call) {
  uint32_t slot;
  napi_value guard;
  if (!call.environment->NewSlot(&slot, &guard)) return Fail(RT_RESOURCE_EXHAUSTED, "cannot make a slot");
  napi_create_array_with_length(call.env, 2, &call.result);
  napi_set_element(call.env, call.result, 0, call.Number(slot));
  napi_set_element(call.env, call.result, 1, guard);
  return nullptr;
}

Status ClearSlot(Call& call) {
  call.environment->Clear(call.Slot());
  return nullptr;
}

Status AllocateBytes(Call& call) {
  uint64_t size = 0;
  Ref<rt_bytes> bytes;
  RT_TRY(call.Size(1, "size", &size));
  RT_TRY(AllocateZeroedBytes(size, &bytes));
  ToSlot(call.environment, call.Slot(), std::move(bytes), size);
  return nullptr;
}

// Clean pages of a file are not the process's to free, but its descriptor is scarce: this lets some 250 pile up.
constexpr uint64_t kWeightOfMapping = 256 << 10;

Status MapWholeFile(Call& call) {
  size_t length;
  if (napi_get_value_string_utf8(call.env, call.arguments[1], nullptr, 0, &length) != napi_ok) {
    return Fail(RT_INVALID_ARGUMENT, "path: expected a string");
  }
  std::string path(length, '\0');
  napi_get_value_string_utf8(call.env, call.arguments[1], path.data(), length + 1, &length);
  Ref<rt_bytes> bytes;
  RT_TRY(MapFile(path.c_str(), &bytes));
  call.result = call.Number(bytes->size);
  ToSlot(call.environment, call.Slot(), std::move(bytes), kWeightOfMapping);
  return nullptr;
}

Status MapFileAgain(Call& call) {
  rt_bytes* original = nullptr;
  uint32_t slot = 0;
  Ref<rt_bytes> bytes;
  napi_get_value_uint32(call.env, call.arguments[1], &slot);
  RT_TRY(call.Bytes(&original));
  RT_TRY(RemapFile(original, &bytes));
  ToSlot(call.environment, slot, std::move(bytes), kWeightOfMapping);
  return nullptr;
}

Status ReadFileBytes(Call& call) {
  rt_bytes* bytes = nullptr;
  uint64_t offset = 0;
  napi_typedarray_type type;
  size_t length;
  void* target;
  if (napi_get_typedarray_info(call.env, call.arguments[2], &type, &length, &target, nullptr, nullptr) != napi_ok ||
      type != napi_uint8_array) {
    return Fail(RT_INVALID_ARGUMENT, "target: expected a Uint8Array");
  }
  RT_TRY(call.Size(1, "offset", &offset));
  RT_TRY(call.Bytes(&bytes));
  if (!bytes->read) return Fail(RT_INVALID_ARGUMENT, "these bytes map no file");
  return ToStatus(bytes->read(bytes, offset, target, length));
}

uint64_t LargestView(napi_env env) {
  const napi_node_version* node = nullptr;
  napi_get_node_version(env, &node);
  return node && node->major >= 22 ? (uint64_t{1} << 53) - 1 : uint64_t{1} << 32;
}

Status ViewBytes(Call& call) {
  rt_bytes* bytes = nullptr;
  uint64_t offset = 0, length = 0;
  RT_TRY(call.Bytes(&bytes));
  RT_TRY(call.Size(1, "offset", &offset));
  RT_TRY(call.Size(2, "length", &length));
  if (offset > bytes->size || length > bytes->size - offset) {
    return Fail(RT_OUT_OF_RANGE, "%" PRIu64 " bytes at offset %" PRIu64 " do not fit in %" PRIu64, length, offset,
                bytes->size);
  }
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
  return status == napi_ok ? nullptr : Fail(RT_UNAVAILABLE, "Node made no view of native memory (status %d)", status);
}

Status CheckBytes(Call& call) {
  rt_bytes* bytes = nullptr;
  RT_TRY(call.Bytes(&bytes));
  return bytes->check ? ToStatus(bytes->check(bytes)) : nullptr;
}

Status PlanFailures(Call& call) {
  uint64_t nth = 0, count = 0;
  RT_TRY(call.Size(0, "nth", &nth));
  RT_TRY(call.Size(1, "count", &count));
  call.result = call.Number(FailAllocations(nth, count));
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
  for (const auto& [name, count] : counts) napi_set_named_property(call.env, call.result, name, call.Number(count));
  return nullptr;
}

template <Status (*kBody)(Call&), size_t kArgumentCount>
napi_value Enter(napi_env env, napi_callback_info info) {
  static_assert(kArgumentCount <= Call::kMostArguments);
  Call call = {env, nullptr, {}, nullptr};
  size_t count = kArgumentCount;
  void* environment = nullptr;
  if (napi_get_cb_info(env, info, &count, call.arguments, nullptr, &environment) != napi_ok) return nullptr;
  call.environment = static_cast<Environment*>(environment);
  const Status failure = kBody(call);
  if (!failure) return call.result;
  Throw(env, call.environment, failure);
  return nullptr;
}

napi_value Export(napi_env env, napi_value exports) {
  __atomic_store_n(&process_table, &kProcess, __ATOMIC_RELEASE);
  Environment* environment = Environment::Create(env);
  const std::pair<const char*, napi_callback> functions[] = {
      {"initialize", Enter<Initialize, 1>},       {"newSlot", Enter<NewSlot, 0>},
      {"clearSlot", Enter<ClearSlot, 1>},         {"allocateBytes", Enter<AllocateBytes, 2>},
      {"mapFile", Enter<MapWholeFile, 2>},        {"viewBytes", Enter<ViewBytes, 3>},
      {"checkBytes", Enter<CheckBytes, 1>},       {"failAllocations", Enter<PlanFailures, 2>},
      {"statistics", Enter<ReadStatistics, 0>},   {"remapFile", Enter<MapFileAgain, 2>},
      {"readFileBytes", Enter<ReadFileBytes, 3>},
  };
  for (const auto& [name, callback] : functions) {
    napi_value function;
    if (napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, environment, &function) != napi_ok) break;
    napi_set_named_property(env, exports, name, function);
  }
  return exports;
}

}  // namespace
}  // namespace rt

NAPI_MODULE_INIT() { return rt::Export(env, exports); }
