#pragma once

#include <array>
#include <string>
#include <vector>

#include "gpu.h"

namespace rt::gpu {

struct Kernel {
  std::string name;
  uint32_t module_ordinal;
  std::array<uint32_t, 3> block;
  uint32_t shared_bytes;
  uint32_t constant_count;
  uint32_t binding_count;
  Function function = nullptr;
  // Unlike an address, it never comes to mean another kernel.
  uint64_t serial = 0;
  // It is `dataCheck` of @rt/kernels. Its last two constants are the halves of an address to report a failure at.
  bool is_data_check = false;
};

struct Device;

struct Executable : rt_executable {
  static constexpr uint32_t kKind = RT_KIND_EXECUTABLE;

  static Status Load(Device* device, std::vector<std::string> images, std::vector<Kernel> kernels, Ref<Executable>*);

  explicit Executable(Device* owner);
  ~Executable();

  const Kernel& kernel(uint32_t ordinal) const { return kernels_[ordinal]; }

 private:
  Status LoadModules(const Gpu& gpu);
  Status FindKernels(const Gpu& gpu);

  Ref<Device> owner_;
  std::vector<std::string> images_;
  std::vector<Module> modules_;
  std::vector<Kernel> kernels_;
  std::vector<rt_export> exports_;
};

}  // namespace rt::gpu
