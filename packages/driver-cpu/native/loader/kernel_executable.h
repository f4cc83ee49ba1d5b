// An executable of native kernels.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device.h"
#include "executable.h"
#include "loader/image.h"
#include "loader/kernel_abi.h"
#include "rt/kernels.h"
#include "run/costs.h"

namespace rt::cpu {

struct Kernel {
  abi::KernelFunction function;
  const char* name;
  uint32_t local_memory_size;
};

class KernelExecutable : public Executable {
 public:
  KernelExecutable(Device& device, std::unique_ptr<Image> image, std::span<const uint32_t> constants);

  // Asks the image for its tables, checks them, and binds its imports.
  Status Link();

  // Those of @rt/kernels, which serve the imports that no plugin does. JavaScript loads them only once `Link` has
  // failed for want of them.
  const rt_kernels* own_kernels = nullptr;
  bool wants_own_kernels = false;

  abi::Environment environment = {};
  std::vector<Kernel> kernels;
  std::optional<CostTable> costs;

 private:
  Status Query(abi::Query query, uint32_t version, const abi::Header* const** library);
  Status ExplainVersion(abi::Query query);
  template <typename Version>
  Status ReadLibrary(const abi::Library<Version>* library);
  template <typename Version>
  Status ReadExports(const abi::Library<Version>& library);
  Status BindImports(const char* const* names, uint32_t count);
  Status BindOwnKernel(const char* name, uint32_t index);

  const std::unique_ptr<Image> image_;
  const std::vector<uint32_t> constants_;
  std::vector<std::string> names_;
  std::vector<rt_export> exports_;
  std::vector<abi::Import> imports_;
  std::vector<void*> import_contexts_;
  rt_kernel_context own_context_ = {};
};

}  // namespace rt::cpu
