// One call from JavaScript.
#pragma once

#include <span>
#include <string>

#include "device.h"
#include "rt/binding.h"

namespace rt::cpu {

class Call {
 public:
  Call(napi_env env, napi_callback_info info) : env(env) {
    size_t count = std::size(arguments_);
    void* data = nullptr;
    napi_get_cb_info(env, info, &count, arguments_, nullptr, &data);
    base = static_cast<rt_base*>(data);
  }

  napi_value Value(size_t index) const { return arguments_[index]; }

  // 0 for anything but a number.
  uint32_t Number(size_t index) const {
    uint32_t value = 0;
    napi_get_value_uint32(env, arguments_[index], &value);
    return value;
  }

  bool Flag(size_t index) const {
    bool value = false;
    napi_get_value_bool(env, arguments_[index], &value);
    return value;
  }

  // Empty for anything but a string.
  std::string Text(size_t index) const {
    size_t length = 0;
    napi_get_value_string_utf8(env, arguments_[index], nullptr, 0, &length);
    std::string text(length, '\0');
    napi_get_value_string_utf8(env, arguments_[index], text.data(), length + 1, &length);
    return text;
  }

  template <typename T>
  Status Array(size_t index, napi_typedarray_type expected, std::span<T>* elements) const {
    napi_typedarray_type type;
    size_t length;
    void* data;
    if (napi_get_typedarray_info(env, arguments_[index], &type, &length, &data, nullptr, nullptr) != napi_ok ||
        type != expected) {
      return Fail(RT_INVALID_ARGUMENT, "argument %zu: expected a typed array of %zu-byte elements", index, sizeof(T));
    }
    *elements = {static_cast<T*>(data), length};
    return nullptr;
  }

  Status CpuDevice(size_t index, Ref<Device>* device) const {
    rt_device* found = nullptr;
    RT_TRY(FromSlot(base, Number(index), RT_KIND_DRIVER_DEVICE, "device", &found));
    *device = Ref<Device>::Share(Device::From(found));
    return *device ? nullptr : Fail(RT_INVALID_ARGUMENT, "expected a CPU device, but got one of another driver");
  }

  const napi_env env;
  rt_base* base;
  napi_value result = nullptr;

 private:
  napi_value arguments_[6] = {};
};

// Adds a function to `exports` that throws the failure of `kBody`.
template <Status (*kBody)(Call&)>
void Define(napi_env env, napi_value exports, rt_base* base, const char* name) {
  const napi_callback enter = [](napi_env env, napi_callback_info info) -> napi_value {
    Call call(env, info);
    if (!call.base) return nullptr;
    const Status failure = kBody(call);
    if (failure) Throw(env, call.base, failure);
    return failure ? nullptr : call.result;
  };
  napi_value function;
  if (napi_create_function(env, name, NAPI_AUTO_LENGTH, enter, base, &function) != napi_ok) return;
  napi_set_named_property(env, exports, name, function);
}

}  // namespace rt::cpu
