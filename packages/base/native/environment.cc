#include "environment.h"

#include <algorithm>

#include "process.h"

namespace rt {
namespace {

// The collector hears of growth in steps of this size, since telling it costs more than a slot does.
constexpr int64_t kReportStep = 256 << 10;
// It hears of a fall only when that is this large. Memory that is freed and taken again in time, as by a model that is
// replaced, would otherwise count as growth, and start a full collection each time.
constexpr int64_t kReportedFall = 64 << 20;
// While it frees nothing itself, a fall must be larger still, as each call of a model takes and frees its transients.
constexpr int64_t kReportedFallWithoutGarbage = 1 << 30;
// About what a native object and its guard take, so that many small ones also prompt a collection.
constexpr int64_t kObjectOverhead = 256;
constexpr uint64_t kLargestReportedSize = uint64_t{1} << 40;

}  // namespace

Environment::Environment(napi_env env) : rt_base{}, env_(env), slots_(1) {
  abi = RT_BASE_ABI;
  size = sizeof(rt_base);
  process = &kProcess;
  process_size = sizeof(rt_process);
  slot_get = [](rt_base* self, uint32_t slot) { return static_cast<Environment*>(self)->Get(slot); };
  slot_set = [](rt_base* self, uint32_t slot, rt_object* object, uint64_t native_size) {
    static_cast<Environment*>(self)->Set(slot, object, native_size);
  };
  make_error = [](rt_base* self, const rt_status* status) -> void* {
    return static_cast<Environment*>(self)->MakeError(status);
  };
}

Environment* Environment::Create(napi_env env) {
  auto* environment = new Environment(env);
  const auto close = [](void* self) { static_cast<Environment*>(self)->Close(); };
  napi_add_env_cleanup_hook(env, close, environment);
  return environment;
}

void Environment::SetErrorMaker(napi_value function) {
  if (error_maker_) napi_delete_reference(env_, std::exchange(error_maker_, nullptr));
  napi_create_reference(env_, function, 1, &error_maker_);
}

napi_value Environment::MakeError(const rt_status* status) {
  napi_value function, receiver, arguments[2], error;
  const bool is_made = env_ && error_maker_ && napi_get_reference_value(env_, error_maker_, &function) == napi_ok &&
                       napi_get_undefined(env_, &receiver) == napi_ok &&
                       napi_create_int32(env_, status->code, &arguments[0]) == napi_ok &&
                       napi_create_string_utf8(env_, status->message, NAPI_AUTO_LENGTH, &arguments[1]) == napi_ok &&
                       napi_call_function(env_, receiver, function, 2, arguments, &error) == napi_ok;
  return is_made ? error : nullptr;
}

bool Environment::NewSlot(uint32_t* slot, napi_value* guard) {
  if (free_slots_.empty()) {
    *slot = slots_.size();
    slots_.emplace_back();
  } else {
    *slot = free_slots_.back();
    free_slots_.pop_back();
  }
  slots_[*slot].has_guard = true;
  references_++;

  const auto finalize = [](node_api_basic_env, void* number, void* self) {
    static_cast<Environment*>(self)->FreeSlot(reinterpret_cast<uintptr_t>(number));
  };
  if (napi_create_external(env_, reinterpret_cast<void*>(uintptr_t{*slot}), finalize, this, guard) == napi_ok) {
    return true;
  }
  FreeSlot(*slot);
  return false;
}

void Environment::Set(uint32_t slot, rt_object* object, uint64_t native_size) {
  if (slot >= slots_.size() || !slots_[slot].has_guard) {
    if (object) rt_release(object);
    return;
  }
  Clear(slot);
  if (!object) return;
  slots_[slot].object = object;
  slots_[slot].native_size = std::min(native_size, kLargestReportedSize) + kObjectOverhead;
  held_size_ += slots_[slot].native_size;
  // Last, as it may start a collection, whose finalizers change the slots.
  const int64_t fall = has_found_garbage_ ? kReportedFall : kReportedFallWithoutGarbage;
  if (held_size_ - reported_size_ >= kReportStep || reported_size_ - held_size_ >= fall) ReportNativeSize();
}

// This also runs inside collections, so the collector learns of the change with the next `Set`.
void Environment::Clear(uint32_t slot) {
  if (!Get(slot)) return;
  held_size_ -= std::exchange(slots_[slot].native_size, 0);
  rt_release(std::exchange(slots_[slot].object, nullptr));
}

void Environment::ReportNativeSize() {
  if (!env_) return;
  const int64_t change = held_size_ - std::exchange(reported_size_, held_size_);
  if (change < 0) has_found_garbage_ = false;
  int64_t total;
  napi_adjust_external_memory(env_, change, &total);
}

void Environment::FreeSlot(uint32_t slot) {
  has_found_garbage_ |= Get(slot) != nullptr;
  Clear(slot);
  slots_[slot].has_guard = false;
  free_slots_.push_back(slot);
  Release();
}

void Environment::Close() {
  for (uint32_t slot = 1; slot < slots_.size(); slot++) Clear(slot);
  ReportNativeSize();
  if (error_maker_) napi_delete_reference(env_, std::exchange(error_maker_, nullptr));
  env_ = nullptr;
  Release();
}

void Environment::Release() {
  if (--references_ == 0) delete this;
}

}  // namespace rt
