#include "executable.h"

#include <atomic>

#include "device.h"

namespace rt::gpu {

Executable::Executable(Device* owner) : rt_executable{}, owner_(Ref<Device>::Share(owner)) { device = owner; }

Executable::~Executable() {
  Entered entered(owner_->gpu);
  if (!kernels_.empty()) owner_->queue->ForgetKernels(kernels_.front().serial, kernels_.back().serial);
  for (Module module : modules_) owner_->gpu.vendor().UnloadModule(module);
}

Status Executable::Load(Device* device, std::vector<std::string> images, std::vector<Kernel> kernels,
                        Ref<Executable>* loaded) {
  static std::atomic<uint64_t> next_serial = 1;
  uint64_t serial = next_serial.fetch_add(kernels.size());
  for (Kernel& kernel : kernels) {
    kernel.serial = serial++;
    kernel.is_data_check = kernel.name == "rt_data_check_v1" && kernel.constant_count >= 2;
  }

  Ref<Executable> executable = Make<Executable>(device);
  executable->images_ = std::move(images);
  executable->kernels_ = std::move(kernels);
  Entered entered(device->gpu);
  RT_TRY(entered.status());
  RT_TRY(executable->LoadModules(device->gpu));
  RT_TRY(executable->FindKernels(device->gpu));
  *loaded = std::move(executable);
  return nullptr;
}

Status Executable::LoadModules(const Gpu& gpu) {
  for (const std::string& image : images_) {
    Module module;
    std::string log;
    if (Status failure = gpu.Check(gpu.vendor().LoadModule(image.c_str(), &module, &log), "load a module's kernels")) {
      return log.empty() ? failure : Fail(failure->code, "%s: %s", failure->message, log.c_str());
    }
    modules_.push_back(module);
  }
  return nullptr;
}

Status Executable::FindKernels(const Gpu& gpu) {
  for (Kernel& kernel : kernels_) {
    const char* name = kernel.name.c_str();
    if (kernel.module_ordinal >= modules_.size()) {
      return Fail(RT_INVALID_ARGUMENT, "kernel %s is said to be in image %u, but its executable has %zu", name,
                  kernel.module_ordinal, modules_.size());
    }
    Module module = modules_[kernel.module_ordinal];
    if (Result result = gpu.vendor().FindFunction(module, name, kernel.shared_bytes, &kernel.function)) {
      std::string needs = std::to_string(kernel.shared_bytes) + " bytes of dynamic shared memory";
      return VendorFailure(gpu.vendor(), result, gpu.uri(), "load kernel " + kernel.name + ", which needs " + needs);
    }
    exports_.push_back({name, kernel.constant_count, kernel.binding_count});
  }
  export_count = exports_.size();
  exports = exports_.data();
  return nullptr;
}

}  // namespace rt::gpu
