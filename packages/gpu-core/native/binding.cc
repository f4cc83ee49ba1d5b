// The addon of either driver. src/addon.ts describes its functions, and has checked their arguments' types.
#include "rt/binding.h"

#include <cstring>

#include "channel.h"
#include "device.h"
#include "executable.h"

namespace rt::gpu {
namespace {

// One call from JavaScript. It uses the C interface, whose failures in a dying worker are mere results.
class Call {
 public:
  explicit Call(const Napi::CallbackInfo& info) : info_(info), env_(info.Env()) {
    napi_get_instance_data(env_, reinterpret_cast<void**>(&base_));
  }

  rt_base* base() const { return base_; }
  napi_value result() const { return result_; }

  int32_t Integer(size_t index) const {
    int32_t value = 0;
    napi_get_value_int32(env_, info_[index], &value);
    return value;
  }

  std::vector<std::string> Strings(size_t index) const {
    uint32_t count = 0;
    napi_get_array_length(env_, info_[index], &count);
    std::vector<std::string> strings(count);
    for (uint32_t i = 0; i < count; i++) {
      napi_value element;
      if (napi_get_element(env_, info_[index], i, &element) == napi_ok) strings[i] = TextOrBytes(element);
    }
    return strings;
  }

  std::string Bytes(size_t index) const { return TextOrBytes(info_[index]); }

  LibraryRequest Library(size_t index) const {
    std::vector<std::string> words = Strings(index);
    if (words.size() < 2) return {};
    return {words[0], {words.begin() + 2, words.end()}, words[1]};
  }

  Status DeviceAt(size_t index, Device** device) const {
    rt_device* found = nullptr;
    RT_TRY(FromSlot(base_, Integer(index), RT_KIND_DRIVER_DEVICE, "device", &found));
    *device = Device::From(found);
    return *device ? nullptr : Fail(RT_INVALID_ARGUMENT, "expected a device of the %s driver", kDriverName);
  }

  void Return(const std::vector<std::string>& strings) {
    napi_create_array(env_, &result_);
    for (uint32_t i = 0; i < strings.size(); i++) {
      napi_value text;
      if (napi_create_string_latin1(env_, strings[i].data(), strings[i].size(), &text) != napi_ok) return;
      napi_set_element(env_, result_, i, text);
    }
  }

 private:
  std::string TextOrBytes(napi_value value) const {
    size_t length = 0;
    napi_typedarray_type type;
    void* data;
    if (napi_get_typedarray_info(env_, value, &type, &length, &data, nullptr, nullptr) == napi_ok) {
      return length == 0 ? "" : std::string(static_cast<char*>(data), length);
    }
    napi_get_value_string_utf8(env_, value, nullptr, 0, &length);
    std::string text(length, '\0');
    napi_get_value_string_utf8(env_, value, text.data(), length + 1, nullptr);
    return text;
  }

  const Napi::CallbackInfo& info_;
  napi_env env_;
  rt_base* base_ = nullptr;
  napi_value result_ = nullptr;
};

Status ListDevices(Call& call) {
  const Vendor* vendor;
  int count;
  RT_TRY(LoadVendor(call.Library(0), &vendor, &count));
  std::vector<std::string> fields;
  for (int ordinal = 0; ordinal < count; ordinal++) {
    Description device = {};
    RT_TRY(Gpu(*vendor, ordinal).Check(vendor->Describe(ordinal, &device), "describe itself"));
    fields.emplace_back(device.name, strnlen(device.name, sizeof device.name));
    fields.emplace_back(device.uuid, sizeof device.uuid);
    fields.push_back(device.architecture);
    fields.push_back(std::to_string(device.memory_bytes));
  }
  call.Return(fields);
  return nullptr;
}

Status OpenDevice(Call& call) {
  const Vendor* vendor;
  int count;
  RT_TRY(LoadVendor(call.Library(1), &vendor, &count));
  Ref<Device> device;
  RT_TRY(Device::Open(*vendor, call.Integer(2), {call.Integer(3) != 0, call.Integer(4) != 0}, &device));
  ToSlot(call.base(), call.Integer(0), std::move(device));
  return nullptr;
}

Status LoadExecutable(Call& call) {
  Device* device = nullptr;
  RT_TRY(call.DeviceAt(1, &device));
  std::vector<std::string> names = call.Strings(3);
  std::string numbers = call.Bytes(4);
  uint32_t row[7];
  if (numbers.size() != names.size() * sizeof row) return Fail(RT_INVALID_ARGUMENT, "expected 7 numbers a kernel");
  std::vector<Kernel> kernels;
  for (size_t i = 0; i < names.size(); i++) {
    std::memcpy(row, &numbers[i * sizeof row], sizeof row);
    kernels.push_back({names[i], row[0], {row[1], row[2], row[3]}, row[4], row[5], row[6]});
  }
  Ref<Executable> executable;
  RT_TRY(Executable::Load(device, call.Strings(2), std::move(kernels), &executable));
  ToSlot(call.base(), call.Integer(0), std::move(executable));
  return nullptr;
}

Status MakeChannelId(Call& call) {
  Device* device = nullptr;
  RT_TRY(call.DeviceAt(0, &device));
  NcclId id = {};
  RT_TRY(Channel::MakeId(device, call.Library(1), &id));
  call.Return({std::string(id.bytes, sizeof id.bytes)});
  return nullptr;
}

Status JoinChannel(Call& call) {
  Device* device = nullptr;
  RT_TRY(call.DeviceAt(1, &device));
  NcclId id = {};
  call.Bytes(3).copy(id.bytes, sizeof id.bytes);
  Ref<Channel> channel;
  RT_TRY(Channel::Join(device, call.Library(2), id, call.Integer(4), call.Integer(5), &channel));
  ToSlot(call.base(), call.Integer(0), std::move(channel));
  return nullptr;
}

Status SplitChannel(Call& call) {
  rt_channel* found = nullptr;
  RT_TRY(FromSlot(call.base(), call.Integer(1), RT_KIND_CHANNEL, "channel", &found));
  Channel* parent = Channel::From(found);
  if (!parent) return Fail(RT_INVALID_ARGUMENT, "expected a channel of the %s driver", kDriverName);
  Ref<Channel> part;
  RT_TRY(parent->Split(call.Integer(2), call.Integer(3), &part));
  if (part) ToSlot(call.base(), call.Integer(0), std::move(part));
  return nullptr;
}

template <Status (*kFunction)(Call&)>
napi_value Invoke(napi_env env, napi_callback_info raw) {
  Napi::CallbackInfo info(env, raw);
  Call call(info);
  if (!call.base()) {
    napi_throw_error(env, "FAILED_PRECONDITION", "the addon was used before it was initialized");
  } else if (Status failure = kFunction(call)) {
    Throw(env, call.base(), failure);
  }
  return call.result();
}

napi_value Initialize(napi_env env, napi_callback_info raw) {
  Napi::CallbackInfo info(env, raw);
  std::string package = std::string("@rt/driver-") + kDriverName;
  if (rt_base* base = AttachBase(info[0], package.c_str())) napi_set_instance_data(env, base, nullptr, nullptr);
  return nullptr;
}

napi_value Register(napi_env env, napi_value exports) {
  constexpr std::pair<const char*, napi_callback> kFunctions[] = {
      {"initialize", Initialize},
      {"listDevices", Invoke<ListDevices>},
      {"openDevice", Invoke<OpenDevice>},
      {"loadExecutable", Invoke<LoadExecutable>},
      {"makeChannelId", Invoke<MakeChannelId>},
      {"joinChannel", Invoke<JoinChannel>},
      {"splitChannel", Invoke<SplitChannel>},
  };
  for (auto [name, callback] : kFunctions) {
    napi_value function;
    if (napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, nullptr, &function) != napi_ok) break;
    napi_set_named_property(env, exports, name, function);
  }
  return exports;
}

}  // namespace
}  // namespace rt::gpu

NAPI_MODULE_INIT() { return rt::gpu::Register(env, exports); }
