// What an AMD code object says about its kernels.
#pragma once

#include <string>
#include <vector>

#include "handles.h"

namespace standin {

struct Parameter {
  bool is_buffer;
  size_t offset;
  size_t size;
};

struct Kernel {
  std::string name;
  std::vector<Parameter> parameters;
  uint64_t shared_bytes;
  uint64_t max_threads;
  std::vector<uint64_t> required_block;  // empty where any will do
};

struct CodeObject {
  std::string architecture;
  std::vector<Kernel> kernels;
};

// Like HIP, this is told no length, and believes the ELF headers.
CodeObject ReadCodeObject(const uint8_t* image);

struct Module : Object, Usable {
  static constexpr const char* kKind = "module";
  CodeObject code;
  std::map<std::string, hipHandle> functions;
};

struct Function : Object {
  static constexpr const char* kKind = "function";
  std::shared_ptr<Module> module;
  const Kernel* kernel;
};

}  // namespace standin
