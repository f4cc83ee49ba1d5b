// Provides the functions that kernels import.
#pragma once

#include <memory>
#include <span>

#include "loader/image.h"
#include "loader/kernel_abi.h"

namespace rt::cpu {

class Plugin {
 public:
  virtual ~Plugin() = default;

  // Fills in those of the functions that it has and that are still null. An optional one's name starts with "?".
  virtual Status Resolve(std::span<const char* const> names, abi::Import* functions, void** contexts) = 0;
};

// From a library with IREE's plugin interface, or from any other, whose exported functions are then the imports.
Status MakeLibraryPlugin(std::unique_ptr<Image> image, std::unique_ptr<Plugin>* plugin);

}  // namespace rt::cpu
