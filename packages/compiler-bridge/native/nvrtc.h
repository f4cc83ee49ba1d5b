// NVIDIA's compiler from CUDA C++ to PTX, found in its library at run time. It needs no GPU.
#pragma once

#include <string>
#include <vector>

#include "rt/object.h"

namespace rt::bridge {

struct CudaJob {
  // The library itself comes last. It looks for the others by name alone, so they are loaded first.
  std::vector<std::string> libraries;
  std::string source;
  std::vector<std::string> options;
};

// Several threads may call it at once.
Status CompileCuda(const CudaJob& job, std::string* ptx);

}  // namespace rt::bridge
