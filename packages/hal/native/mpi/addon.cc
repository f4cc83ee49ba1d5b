// The functions of `MpiAddon` in src/mpi/native.ts. Each takes the base table first, so the addon keeps no state for an
// environment.
#include "channel.h"
#include "rt/binding.h"

namespace rt::mpi {
namespace {

struct Call {
  static constexpr size_t kMostArguments = 5;

  napi_env env;
  rt_base* base;
  napi_value arguments[kMostArguments];
  napi_value result;

  double Number(size_t index) const {
    double value = 0;
    napi_get_value_double(env, arguments[index], &value);
    return value;
  }

  int32_t Integer(size_t index) const {
    int32_t value = 0;
    napi_get_value_int32(env, arguments[index], &value);
    return value;
  }

  std::string Text(napi_value value) const {
    size_t length = 0;
    napi_get_value_string_utf8(env, value, nullptr, 0, &length);
    std::string text(length, '\0');
    napi_get_value_string_utf8(env, value, text.data(), length + 1, &length);
    return text;
  }
};

Status Join(Call& call) {
  JobSettings settings = {{}, call.Number(2), call.Number(3)};
  uint32_t name_count = 0;
  napi_get_array_length(call.env, call.arguments[1], &name_count);
  for (uint32_t i = 0; i < name_count; ++i) {
    napi_value name = nullptr;
    napi_get_element(call.env, call.arguments[1], i, &name);
    settings.library_names.push_back(call.Text(name));
  }
  RT_TRY(Job::Get().Join(std::move(settings)));
  napi_create_array(call.env, &call.result);
  uint32_t index = 0;
  for (const int value : {Job::Get().rank(), Job::Get().count()}) {
    napi_value number = nullptr;
    napi_create_int32(call.env, value, &number);
    napi_set_element(call.env, call.result, index++, number);
  }
  return nullptr;
}

Status Create(Call& call) {
  ToSlot(call.base, call.Integer(1), CreateChannel(call.Text(call.arguments[2]), call.Integer(3) == 1));
  return nullptr;
}

Status Split(Call& call) {
  rt_channel* parent = nullptr;
  RT_TRY(FromSlot(call.base, call.Integer(2), RT_KIND_CHANNEL, "channel", &parent));
  Ref<rt_channel> part;
  RT_TRY(SplitChannel(parent, call.Integer(3), call.Integer(4), &part));
  if (part) ToSlot(call.base, call.Integer(1), std::move(part));
  return nullptr;
}

Status Broadcast(Call& call) {
  napi_typedarray_type type = napi_int8_array;
  size_t length = 0;
  void* data = nullptr;
  napi_get_typedarray_info(call.env, call.arguments[1], &type, &length, &data, nullptr, nullptr);
  if (type != napi_uint8_array) return Fail(RT_INVALID_ARGUMENT, "expected a Uint8Array to broadcast");
  return BroadcastBytes(static_cast<uint8_t*>(data), length);
}

template <Status (*kBody)(Call&)>
napi_value Enter(napi_env env, napi_callback_info info) {
  Call call = {env, nullptr, {}, nullptr};
  size_t argument_count = Call::kMostArguments;
  if (napi_get_cb_info(env, info, &argument_count, call.arguments, nullptr, nullptr) != napi_ok) return nullptr;
  call.base = AttachBase(Napi::Value(env, call.arguments[0]), "@rt/hal");
  if (!call.base) return nullptr;
  if (const Status failure = kBody(call)) Throw(env, call.base, failure);
  return call.result;
}

napi_property_descriptor Method(const char* name, napi_callback callback) {
  return {name, nullptr, callback, nullptr, nullptr, nullptr, napi_default, nullptr};
}

}  // namespace
}  // namespace rt::mpi

NAPI_MODULE_INIT() {
  using namespace rt::mpi;
  const napi_property_descriptor methods[] = {Method("join", Enter<Join>), Method("createChannel", Enter<Create>),
                                              Method("splitChannel", Enter<Split>),
                                              Method("broadcast", Enter<Broadcast>)};
  napi_define_properties(env, exports, std::size(methods), methods);
  return exports;
}
