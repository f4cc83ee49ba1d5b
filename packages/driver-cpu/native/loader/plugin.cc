#include "loader/plugin.h"

#include <cstdlib>

#include "run/faults.h"

namespace rt::cpu {
namespace {

// Version 0.1 of IREE's interface for executable plugins.
namespace iree {

constexpr uint32_t kVersion = 1;
constexpr char kQuerySymbol[] = "iree_hal_executable_plugin_query";

// The low five bits are a status code.
using Result = uintptr_t;

enum AllocatorCommand : int { kAllocate, kAllocateZeroed, kReallocate, kFree };

struct Environment {
  void* allocator;
  Result (*control_allocator)(void* allocator, AllocatorCommand command, const size_t* size, void** memory);
};

struct Request {
  size_t count;
  const char* const* names;
  abi::Import* functions;
  void** contexts;
};

struct Header {
  uint32_t version;
  const char* name;
  const char* description;
  uint32_t features;
  uint32_t sanitizer;
};

struct Table {
  const Header* header;
  Result (*load)(const Environment*, size_t parameter_count, const void* parameters, void** self);
  void (*unload)(void* self);
  Result (*resolve)(void* self, const Request*, uint32_t* resolution);
};

using Query = const Table* (*)(uint32_t newest_version, void* reserved);

Result ControlAllocator(void*, AllocatorCommand command, const size_t* size, void** memory) {
  if (command == kFree) {
    free(std::exchange(*memory, nullptr));
    return RT_OK;
  }
  void* block = command == kReallocate ? realloc(*memory, *size) : calloc(1, *size);
  if (!block) return RT_RESOURCE_EXHAUSTED;
  *memory = block;
  return RT_OK;
}

constexpr Environment kEnvironment = {nullptr, ControlAllocator};

}  // namespace iree

class IreePlugin : public Plugin {
 public:
  explicit IreePlugin(std::unique_ptr<Image> image) : image_(std::move(image)) {}
  ~IreePlugin() override {
    if (is_loaded_ && table_.unload) CallGuarded("the plugin", [this] { table_.unload(self_); });
  }

  Status Load(iree::Query query) {
    iree::Header header = {};
    RT_TRY(CallGuarded("the plugin", [&] {
      const iree::Table* table = query(iree::kVersion, nullptr);
      if (!table) return;
      table_ = *table;
      header = *table_.header;
    }));
    if (header.version != iree::kVersion) {
      return Fail(RT_INCOMPATIBLE, "the plugin does not have version 0.1 of the plugin interface, which rt has");
    }
    if (header.sanitizer != 0) return Fail(RT_INCOMPATIBLE, "the plugin needs a sanitizer; build it without one");
    iree::Result result = RT_OK;
    if (table_.load)
      RT_TRY(CallGuarded("the plugin", [&] { result = table_.load(&iree::kEnvironment, 0, nullptr, &self_); }));
    is_loaded_ = result == RT_OK;
    return is_loaded_ ? nullptr : Failure("start", result);
  }

  Status Resolve(std::span<const char* const> names, abi::Import* functions, void** contexts) override {
    if (!table_.resolve) return nullptr;
    const iree::Request request = {names.size(), names.data(), functions, contexts};
    uint32_t resolution = 0;
    iree::Result result = RT_OK;
    RT_TRY(CallGuarded("a plugin", [&] { result = table_.resolve(self_, &request, &resolution); }));
    // Another plugin may have the rest.
    return result == RT_OK || (result & 0x1f) == RT_NOT_FOUND ? nullptr : Failure("resolve imports", result);
  }

 private:
  static Status Failure(const char* action, iree::Result result) {
    return Fail(RT_FAILED_PRECONDITION, "a plugin failed to %s, with status code %d", action,
                static_cast<int>(result & 0x1f));
  }

  const std::unique_ptr<Image> image_;
  iree::Table table_ = {};
  void* self_ = nullptr;
  bool is_loaded_ = false;
};

class PlainLibrary : public Plugin {
 public:
  explicit PlainLibrary(std::unique_ptr<Image> image) : image_(std::move(image)) {}

  Status Resolve(std::span<const char* const> names, abi::Import* functions, void**) override {
    for (size_t i = 0; i < names.size(); i++) {
      const char* name = names[i] + (names[i][0] == '?');
      if (!functions[i]) functions[i] = reinterpret_cast<abi::Import>(image_->FindFunction(name));
    }
    return nullptr;
  }

 private:
  const std::unique_ptr<Image> image_;
};

}  // namespace

Status MakeLibraryPlugin(std::unique_ptr<Image> image, std::unique_ptr<Plugin>* plugin) {
  const auto query = reinterpret_cast<iree::Query>(image->FindFunction(iree::kQuerySymbol));
  if (!query) {
    *plugin = std::make_unique<PlainLibrary>(std::move(image));
    return nullptr;
  }
  auto loaded = std::make_unique<IreePlugin>(std::move(image));
  RT_TRY(loaded->Load(query));
  *plugin = std::move(loaded);
  return nullptr;
}

}  // namespace rt::cpu
