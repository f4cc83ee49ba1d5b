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
  SetPoolCapacity(std::clamp(call.Number(0), 1u, kMaxThreads));
  return nullptr;
}

Status OpenDevice(Call& call) {
  const DeviceSettings settings = {
      .threads = std::clamp(call.Number(1), 1u, kMaxThreads),
      .spin_nanoseconds = call.Number(2),
      .keeps_denormals = call.Flag(3),
  };
  ToSlot(call.base, call.Number(0), Make<Device>(settings));
  return nullptr;
}

Status AddLibraryPlugin(Call& call) {
  Ref<Device> device;
  ByteSpan bytes;
  RT_TRY(DeviceArgument(call, 0, &device));
  const std::string system_path = call.Text(2);
  RT_TRY(call.Array(1, napi_uint8_array, &bytes));
  std::unique_ptr<Image> image;
  RT_TRY(system_path.empty() ? LoadEmbeddedImage(bytes, &image) : LoadSystemImage(bytes, system_path, &image));
  std::unique_ptr<Plugin> plugin;
  RT_TRY(MakeLibraryPlugin(std::move(image), &plugin));
  device->plugins.push_back(std::move(plugin));
  return nullptr;
}

// Null for anything but a table of @rt/kernels.
const rt_kernels* OwnKernels(Call& call, size_t index) {
  constexpr napi_type_tag kTag = RT_KERNELS_TAG;
  const Napi::Value table(call.env, call.Value(index));
  if (!table.IsExternal() || !table.As<Napi::External<rt_kernels>>().CheckTypeTag(&kTag)) return nullptr;
  return table.As<Napi::External<rt_kernels>>().Data();
}

Status LoadKernels(Call& call) {
  Ref<Device> device;
  ByteSpan bytes;
  std::span<const uint32_t> constants;
  RT_TRY(DeviceArgument(call, 1, &device));
  RT_TRY(call.Array(2, napi_uint8_array, &bytes));
  RT_TRY(call.Array(3, napi_uint32_array, &constants));
  std::unique_ptr<Image> image;
  RT_TRY(call.Flag(4) ? LoadSystemImage(bytes, &image) : LoadEmbeddedImage(bytes, &image));
  Ref<KernelExecutable> executable = Make<KernelExecutable>(*device, std::move(image), constants);
  const rt_kernels* own_kernels = executable->own_kernels = OwnKernels(call, 5);
  if (own_kernels && own_kernels->abi != RT_KERNELS_ABI) {
    return Fail(RT_INCOMPATIBLE,
                "@rt/driver-cpu was built for native interface %d of @rt/kernels, but the installed one has %u; update "
                "the older one",
                RT_KERNELS_ABI, own_kernels->abi);
  }
  Status failure = executable->Link();
  napi_get_boolean(call.env, !executable->wants_own_kernels, &call.result);
  if (executable->wants_own_kernels) return nullptr;
  if (failure) return failure;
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

}  // namespace
}  // namespace rt::cpu

NAPI_MODULE_INIT() { return rt::DefineInitialize<rt::cpu::Export>(env, exports, "@rt/driver-cpu"); }
