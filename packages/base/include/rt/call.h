// One call from JavaScript into an addon. It uses Node-API's C functions, since node-addon-api's wrappers abort the
// process when a call fails in a worker that is being terminated.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "rt/binding.h"

namespace rt {

// Makes JavaScript values. One that cannot be made is null.
struct Values {
  napi_value MakeNumber(double value) const {
    napi_value number = nullptr;
    napi_create_double(env, value, &number);
    return number;
  }

  napi_value MakeText(std::string_view text) const {
    napi_value string = nullptr;
    napi_create_string_utf8(env, text.data(), text.size(), &string);
    return string;
  }

  napi_value MakeBuffer(std::span<const char> bytes) const {
    napi_value buffer = nullptr;
    napi_create_buffer_copy(env, bytes.size(), bytes.data(), nullptr, &buffer);
    return buffer;
  }

  napi_value MakeArray(const std::vector<napi_value>& items) const {
    napi_value array = nullptr;
    napi_create_array_with_length(env, items.size(), &array);
    for (size_t at = 0; at < items.size(); at++) napi_set_element(env, array, at, items[at]);
    return array;
  }

  const napi_env env;
};

class Call : public Values {
 public:
  Call(napi_env env, napi_callback_info info, size_t argument_count = kMaxArguments) : Values{env} {
    void* data = nullptr;
    napi_get_cb_info(env, info, &argument_count, arguments_, nullptr, &data);
    base = static_cast<rt_base*>(data);
  }

  napi_value Value(size_t index) const { return arguments_[index]; }

  // 0 for anything but a number. As a slot, that names the one that is always empty.
  uint32_t Number(size_t index) const {
    uint32_t value = 0;
    napi_get_value_uint32(env, arguments_[index], &value);
    return value;
  }

  int32_t Integer(size_t index) const { return static_cast<int32_t>(Number(index)); }

  double Double(size_t index) const {
    double value = 0;
    napi_get_value_double(env, arguments_[index], &value);
    return value;
  }

  Status Size(size_t index, const char* what, uint64_t* size) const {
    double value;
    if (napi_get_value_double(env, arguments_[index], &value) != napi_ok || !(value >= 0)) {
      return Fail(RT_INVALID_ARGUMENT, "%s: expected a number from 0", what);
    }
    *size = static_cast<uint64_t>(std::min(value, 0x1p63));
    return nullptr;
  }

  bool Flag(size_t index) const {
    bool value = false;
    napi_get_value_bool(env, arguments_[index], &value);
    return value;
  }

  // The bytes of a string or a Uint8Array, and empty for anything else.
  std::string Text(size_t index) const { return TextOf(arguments_[index]); }

  // The same for each item of an array.
  std::vector<std::string> Texts(size_t index) const {
    uint32_t count = 0;
    napi_get_array_length(env, arguments_[index], &count);
    std::vector<std::string> texts(count);
    for (uint32_t at = 0; at < count; at++) {
      napi_value item;
      if (napi_get_element(env, arguments_[index], at, &item) == napi_ok) texts[at] = TextOf(item);
    }
    return texts;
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

  // Borrows the bytes in the slot that an argument names.
  Status Bytes(size_t index, rt_bytes** bytes) const {
    return FromSlot(base, Number(index), RT_KIND_BYTES, "block of bytes", bytes);
  }

  static constexpr size_t kMaxArguments = 6;

  rt_base* base;
  napi_value result = nullptr;

 private:
  std::string TextOf(napi_value value) const {
    size_t length = 0;
    napi_typedarray_type type;
    void* data;
    if (napi_get_typedarray_info(env, value, &type, &length, &data, nullptr, nullptr) == napi_ok) {
      return length == 0 ? "" : std::string(static_cast<char*>(data), length);
    }
    napi_get_value_string_utf8(env, value, nullptr, 0, &length);
    std::string text(length, '\0');
    napi_get_value_string_utf8(env, value, text.data(), length + 1, &length);
    return text;
  }

  napi_value arguments_[kMaxArguments] = {};
};

// Adds a function to `exports` that throws the failure of `kBody`. A hot one states how few arguments it reads.
template <Status (*kBody)(Call&), size_t kArgumentCount = Call::kMaxArguments>
void Define(napi_env env, napi_value exports, rt_base* base, const char* name) {
  const napi_callback enter = [](napi_env env, napi_callback_info info) -> napi_value {
    Call call(env, info, kArgumentCount);
    if (!call.base) return nullptr;
    const Status failure = kBody(call);
    if (failure) Throw(env, call.base, failure);
    return failure ? nullptr : call.result;
  };
  napi_value function;
  if (napi_create_function(env, name, NAPI_AUTO_LENGTH, enter, base, &function) != napi_ok) return;
  napi_set_named_property(env, exports, name, function);
}

// Gives an addon its one export, `initialize`, which takes the table of @rt/base and returns what `kExport` defines.
template <void (*kExport)(napi_env, napi_value exports, rt_base*)>
napi_value DefineInitialize(napi_env env, napi_value exports, const char* package) {
  const napi_callback initialize = [](napi_env env, napi_callback_info info) -> napi_value {
    size_t count = 1;
    napi_value table, functions;
    void* package = nullptr;
    if (napi_get_cb_info(env, info, &count, &table, nullptr, &package) != napi_ok) return nullptr;
    rt_base* base = AttachBase(Napi::Value(env, table), static_cast<const char*>(package));
    if (!base || napi_create_object(env, &functions) != napi_ok) return nullptr;
    kExport(env, functions, base);
    return functions;
  };
  napi_value function;
  if (napi_create_function(env, "initialize", NAPI_AUTO_LENGTH, initialize, const_cast<char*>(package), &function) ==
      napi_ok) {
    napi_set_named_property(env, exports, "initialize", function);
  }
  return exports;
}

}  // namespace rt
