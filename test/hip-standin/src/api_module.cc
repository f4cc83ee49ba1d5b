// Modules and launches.
#include "code_object.h"
#include "commands.h"
#include "settings.h"

namespace standin {
namespace {

// Of hipFunction_attribute.
constexpr int kMaxThreadsAttribute = 0;
constexpr int kSharedBytesAttribute = 1;

void LoadModule(hipHandle* result, const uint8_t* image) {
  auto module = std::make_shared<Module>();
  module->code = ReadCodeObject(&Required(image));
  if (module->code.architecture != GetSettings().architecture) Refuse(hipErrorNoBinaryForGpu);
  Publish(module, result);
  for (const Kernel& kernel : module->code.kernels) {
    auto function = std::make_shared<Function>();
    function->module = module;
    function->kernel = &kernel;
    module->functions[kernel.name] = AddPart(function);
  }
}

[[noreturn]] void RejectUnserved() { Misuse(hipErrorNotSupported, "the stand-in does not serve this function"); }

}  // namespace

HIP_API hipError_t hipModuleLoadData(hipHandle* result, const uint8_t* image) {
  return Call(__func__, [&] { LoadModule(result, image); });
}

HIP_API hipError_t hipModuleLoadDataEx(hipHandle* result, const uint8_t* image, unsigned, int*, void**) {
  return Call(__func__, [&] { LoadModule(result, image); });
}

HIP_API hipError_t hipModuleUnload(hipHandle handle) {
  return Call(__func__, [&] {
    const std::shared_ptr<Module> module = Withdraw<Module>(handle);
    module->RequireIdle("a module");
    for (const auto& [name, function] : module->functions) objects.erase(function);
  });
}

HIP_API hipError_t hipModuleGetFunction(hipHandle* result, hipHandle handle, const char* name) {
  return Call(__func__, [&] {
    const std::shared_ptr<Module> module = Find<Module>(handle);
    RequireDevice(*module, current_device);
    const auto entry = module->functions.find(&Required(name));
    if (entry == module->functions.end()) Refuse(hipErrorNotFound);
    Required(result) = entry->second;
  });
}

HIP_API hipError_t hipFuncGetAttribute(int* value, int attribute, hipHandle function) {
  return Call(__func__, [&] {
    const Kernel& kernel = *Find<Function>(function)->kernel;
    if (attribute != kMaxThreadsAttribute && attribute != kSharedBytesAttribute) RejectUnserved();
    Required(value) = attribute == kMaxThreadsAttribute ? kernel.max_threads : kernel.shared_bytes;
  });
}

HIP_API hipError_t hipModuleLaunchKernel(hipHandle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                         unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                         hipHandle stream, void** parameters, void** extra) {
  return Call(__func__, [&] {
    RequireDevice(*FindStream(stream), current_device);
    const dim3 block = {block_x, block_y, block_z};
    const dim3 grid = {grid_x, grid_y, grid_z};
    Submit(stream, LaunchCommand({block, extra, function, grid, parameters, shared_bytes}));
  });
}

// IREE requires that these exist, but does not call them to run a module.
HIP_API hipError_t hipModuleGetGlobal() {
  return Call(__func__, [] { RejectUnserved(); });
}
HIP_API hipError_t hipFuncSetAttribute() {
  return Call(__func__, [] { RejectUnserved(); });
}
HIP_API hipError_t hipLaunchKernel() {
  return Call(__func__, [] { RejectUnserved(); });
}
HIP_API hipError_t hipGraphAddEventRecordNode() {
  return Call(__func__, [] { RejectUnserved(); });
}

}  // namespace standin
