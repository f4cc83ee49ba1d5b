// The functions of `CpuAddon`.
#include <algorithm>

#include "call.h"
#include "imports/script_plugin.h"
#include "loader/kernel_executable.h"
#include "platform/processor.h"
#include "vmvx/binding.h"

namespace rt::cpu {
namespace {

Status Features(Call& call) {
  napi_create_object(call.env, &call.result);
  for (const Feature& feature : ProcessorFeatures()) {
    napi_value is_present = nullptr;
    napi_get_boolean(call.env, feature.is_present, &is_present);
    napi_set_named_property(call.env, call.result, feature.name, is_present);
  }
  return nullptr;
}

Status SetCapacity(Call& call) {
  SetPoolCapacity(std::clamp(call.Number(0), 1u, kMostThreads));
  return nullptr;
}

Status OpenDevice(Call& call) {
  const DeviceSettings settings = {
      .threads = std::clamp(call.Number(1), 1u, kMostThreads),
      .spin_nanoseconds = call.Number(2),
      .keeps_denormals = call.Flag(3),
  };
  ToSlot(call.base, call.Number(0), Make<Device>(settings));
  return nullptr;
}

Status AddLibraryPlugin(Call& call) {
  Ref<Device> device;
  ByteSpan bytes;
  RT_TRY(call.CpuDevice(0, &device));
  const std::string system_path = call.Text(2);
  RT_TRY(call.Array(1, napi_uint8_array, &bytes));
  std::unique_ptr<Image> image;
  RT_TRY(system_path.empty() ? LoadEmbeddedImage(bytes, &image) : LoadSystemImage(bytes, system_path, &image));
  std::unique_ptr<Plugin> plugin;
  RT_TRY(MakeLibraryPlugin(std::move(image), &plugin));
  device->plugins.push_back(std::move(plugin));
  return nullptr;
}

Status LoadKernels(Call& call) {
  Ref<Device> device;
  ByteSpan bytes;
  std::span<const uint32_t> constants;
  RT_TRY(call.CpuDevice(1, &device));
  RT_TRY(call.Array(2, napi_uint8_array, &bytes));
  RT_TRY(call.Array(3, napi_uint32_array, &constants));
  std::unique_ptr<Image> image;
  RT_TRY(call.Flag(4) ? LoadSystemImage(bytes, &image) : LoadEmbeddedImage(bytes, &image));
  Ref<KernelExecutable> executable = Make<KernelExecutable>(*device, std::move(image), constants);
  RT_TRY(executable->Link());
  constexpr uint64_t kTablesSize = 32 << 10;
  ToSlot(call.base, call.Number(0), std::move(executable), bytes.size() + kTablesSize);
  return nullptr;
}

void Export(napi_env env, napi_value exports, rt_base* base) {
  Define<Features>(env, exports, base, "features");
  Define<SetCapacity>(env, exports, base, "setCapacity");
  Define<OpenDevice>(env, exports, base, "openDevice");
  Define<AddLibraryPlugin>(env, exports, base, "addLibraryPlugin");
  Define<LoadKernels>(env, exports, base, "loadKernels");
  RegisterScriptPlugins(env, exports, base);
  vmvx::Register(env, exports, base);
}

// Takes the table of @rt/base, and returns the other functions.
napi_value Initialize(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value table, exports;
  if (napi_get_cb_info(env, info, &count, &table, nullptr, nullptr) != napi_ok) return nullptr;
  rt_base* base = AttachBase(Napi::Value(env, table), "@rt/driver-cpu");
  if (!base || napi_create_object(env, &exports) != napi_ok) return nullptr;
  Export(env, exports, base);
  return exports;
}

}  // namespace
}  // namespace rt::cpu

NAPI_MODULE_INIT() {
  napi_value initialize;
  if (napi_create_function(env, "initialize", NAPI_AUTO_LENGTH, rt::cpu::Initialize, nullptr, &initialize) == napi_ok) {
    napi_set_named_property(env, exports, "initialize", initialize);
  }
  return exports;
}
