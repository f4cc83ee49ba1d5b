#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>

#include <array>

#include "library.h"

namespace rt::bridge {
namespace {

constexpr int kApiMajorVersion = 1;

Api api;
const std::string* loaded_path = nullptr;

// LLVM takes over SIGINT, SIGTERM, SIGSEGV and more when it first opens a file to write, and never again. So open one
// now, and put back this thread's signal stack and the handlers of Node and of the kernel guard.
void KeepSignalHandlers() {
  std::array<struct sigaction, 32> before{};
  for (size_t number = 1; number < before.size(); number++) sigaction(number, nullptr, &before[number]);
  stack_t signal_stack{};
  sigaltstack(nullptr, &signal_stack);
  ApiOutput* output = nullptr;
  const int file = open("/dev/null", O_WRONLY | O_CLOEXEC);
  if (file < 0) return;
  api.ErrorDestroy(api.OutputOpenFD(file, &output));
  api.OutputDestroy(output);
  sigaltstack(&signal_stack, nullptr);
  for (size_t number = 1; number < before.size(); number++) {
    struct sigaction now {};
    sigaction(number, nullptr, &now);
    if (now.sa_handler != before[number].sa_handler) sigaction(number, &before[number], nullptr);
  }
}

template <typename Function>
Status Find(void* library, const std::string& path, const char* symbol, Function* function) {
  *function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (*function) return nullptr;
  return Fail(RT_INCOMPATIBLE, "%s is not IREE's compiler, or too old: it lacks %s", path.c_str(), symbol);
}

}  // namespace

Status LoadCompiler(const std::string& path) {
  if (loaded_path) {
    if (*loaded_path == path) return nullptr;
    return Fail(RT_FAILED_PRECONDITION,
                "this process has loaded the compiler %s, so %s can run only as a child process", loaded_path->c_str(),
                path.c_str());
  }
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library) return Fail(RT_UNAVAILABLE, "could not load the compiler: %s", dlerror());
#define RT_FIND(Result, name, parameters) RT_TRY(Find(library, path, "ireeCompiler" #name, &api.name));
  RT_COMPILER_FUNCTIONS(RT_FIND)
#undef RT_FIND
  if (const int major = api.GetAPIVersion() >> 16; major != kApiMajorVersion) {
    return Fail(RT_INCOMPATIBLE, "expected version %d of the compiler's C API, but %s has %d", kApiMajorVersion,
                path.c_str(), major);
  }
  api.GlobalInitialize();
  KeepSignalHandlers();
  loaded_path = new std::string(path);
  return nullptr;
}

const Api& Compiler() { return api; }

}  // namespace rt::bridge
