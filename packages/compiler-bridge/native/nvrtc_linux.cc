#include <dlfcn.h>

#include "nvrtc.h"

namespace rt::bridge {
namespace {

using Program = struct OpaqueProgram*;

// Each symbol is its name here after "nvrtc", and gives 0 for success.
#define RT_NVRTC_FUNCTIONS(X)                                                                         \
  X(CreateProgram, (Program*, const char*, const char*, int, const char* const*, const char* const*)) \
  X(CompileProgram, (Program, int, const char* const*))                                               \
  X(GetProgramLogSize, (Program, size_t*))                                                            \
  X(GetProgramLog, (Program, char*))                                                                  \
  X(GetPTXSize, (Program, size_t*))                                                                   \
  X(GetPTX, (Program, char*))                                                                         \
  X(DestroyProgram, (Program*))

// Its sizes count a final NUL.
std::string TextOf(Program program, int (*measure)(Program, size_t*), int (*get)(Program, char*)) {
  size_t size = 0;
  if (measure(program, &size) != 0 || size == 0) return {};
  std::string text(size - 1, '\0');
  return get(program, text.data()) == 0 ? text : std::string();
}

}  // namespace

Status CompileCuda(const CudaJob& job, std::string* ptx) {
  void* library = nullptr;
  for (const std::string& path : job.libraries) {
    library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (!library) return Fail(RT_UNAVAILABLE, "could not load NVRTC: %s", dlerror());
  }
#define RT_FIND(name, parameters)                                                       \
  const auto name = reinterpret_cast<int(*) parameters>(dlsym(library, "nvrtc" #name)); \
  if (!name) return Fail(RT_INCOMPATIBLE, "NVRTC's library lacks nvrtc" #name);
  RT_NVRTC_FUNCTIONS(RT_FIND)
#undef RT_FIND

  Program program;
  if (int result = CreateProgram(&program, job.source.c_str(), "kernels.cu", 0, nullptr, nullptr)) {
    return Fail(RT_INTERNAL, "NVRTC took no program, with error %d", result);
  }
  std::vector<const char*> options;
  for (const std::string& option : job.options) options.push_back(option.c_str());
  const int result = CompileProgram(program, options.size(), options.data());
  const std::string log = TextOf(program, GetProgramLogSize, GetProgramLog);
  if (result == 0) *ptx = TextOf(program, GetPTXSize, GetPTX);
  DestroyProgram(&program);
  return ptx->empty() ? Fail(RT_INTERNAL, "NVRTC failed with error %d: %s", result, log.c_str()) : nullptr;
}

}  // namespace rt::bridge
