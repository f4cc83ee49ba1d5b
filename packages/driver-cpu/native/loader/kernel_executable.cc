#include "loader/kernel_executable.h"

#include "imports/data_check.h"
#include "platform/processor.h"
#include "run/faults.h"

namespace rt::cpu {
namespace {

constexpr size_t kLongestName = 1024;

uint64_t PrepareProcessor() {
  EnableKernelFeatures();
  uint64_t bits = 0;
  for (const Feature& feature : ProcessorFeatures()) bits |= uint64_t{feature.is_present} << feature.bit;
  return bits;
}

int CallImport(abi::Import import, void* parameters, void* context, void* reserved) {
  return import(parameters, context, reserved);
}

// rt's own kernels are named rt_NAME_vVERSION.
bool IsOwnKernel(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return name.size() <= kLongestName && stem.size() < name.size() && stem.starts_with("rt_") && stem.ends_with("_v");
}

}  // namespace

KernelExecutable::KernelExecutable(Device& device, std::unique_ptr<Image> image, std::span<const uint32_t> constants)
    : Executable(&device), image_(std::move(image)), constants_(constants.begin(), constants.end()) {
  static const uint64_t processor_features = PrepareProcessor();
  environment.constants = constants_.data();
  environment.call_import = CallImport;
  environment.processor_data[0] = processor_features;
}

Status KernelExecutable::Link() {
  const auto query = reinterpret_cast<abi::Query>(image_->FindFunction(abi::kQuerySymbol));
  if (!query) return Damaged("it has no function iree_hal_executable_library_query");
  const abi::Header* const* library = nullptr;
  for (uint32_t version = abi::kNewestVersion; !library && version >= abi::kOldestVersion; version--) {
    RT_TRY(Query(query, version, &library));
  }
  if (!library) return ExplainVersion(query);
  if (!image_->HasArray(library, 1) || !image_->HasArray(*library, 1)) return Damaged("its header lies outside it");

  const abi::Header& header = **library;
  if (header.sanitizer != 0) {
    return Fail(RT_INCOMPATIBLE, "the executable needs a sanitizer; compile it without --iree-llvmcpu-sanitize");
  }
  if (header.version == 5) return ReadLibrary(reinterpret_cast<const abi::Library<abi::Version5>*>(library));
  if (header.version == 6) return ReadLibrary(reinterpret_cast<const abi::Library<abi::Version6>*>(library));
  return ExplainVersion(query);
}

Status KernelExecutable::Query(abi::Query query, uint32_t version, const abi::Header* const** library) {
  // Damaged code may write through what it is given, so it gets a copy with room around it.
  return CallGuarded("the executable", [&] {
    struct {
      uint8_t before[512];
      abi::Environment environment;
      uint8_t after[512];
    } copy = {{}, environment, {}};
    void* answer = CallIsolated(reinterpret_cast<void*>(query), version, &copy.environment);
    *library = static_cast<const abi::Header* const*>(answer);
  });
}

Status KernelExecutable::ExplainVersion(abi::Query query) {
  constexpr uint32_t kHighestTried = 64;
  for (uint32_t version = 1; version <= kHighestTried; version++) {
    const abi::Header* const* library = nullptr;
    RT_TRY(Query(query, version, &library));
    if (!library || !image_->HasArray(library, 1) || !image_->HasArray(*library, 1)) continue;
    const uint32_t needed = (*library)->version;
    return Fail(RT_INCOMPATIBLE, "the executable needs CPU kernel ABI 0.%u, but rt has 0.%u to 0.%u; %s", needed,
                abi::kOldestVersion, abi::kNewestVersion,
                needed > abi::kNewestVersion ? "update rt, or compile the module with IREE 3.14 or earlier"
                                             : "compile the module with IREE 3.1 or later");
  }
  return Damaged("it answers to no version of the CPU kernel ABI");
}

template <typename Version>
Status KernelExecutable::ReadLibrary(const abi::Library<Version>* library) {
  if (!image_->HasArray(library, 1)) return Damaged("its tables lie outside it");
  if (library->constant_count != constants_.size()) {
    return Fail(RT_INVALID_ARGUMENT, "the executable takes %u constants, but got %zu", library->constant_count,
                constants_.size());
  }
  RT_TRY(ReadExports(*library));
  return BindImports(library->import_names, library->import_count);
}

template <typename Version>
Status KernelExecutable::ReadExports(const abi::Library<Version>& library) {
  const uint32_t count = library.export_count;
  const char* const* names = library.names();
  if (!image_->HasArray(library.functions, count) || !image_->HasArray(library.attributes, count) ||
      (names && !image_->HasArray(names, count))) {
    return Damaged("its table of kernels lies outside it");
  }
  // The names must not move once the tables point at them.
  names_.reserve(count);
  for (uint32_t i = 0; i < count; i++) {
    if (!image_->HasCode(reinterpret_cast<void*>(library.functions[i]))) return Damaged("a kernel lies outside it");
    const char* stored = names ? names[i] : nullptr;
    if (stored && !image_->HasString(stored)) return Damaged("a kernel's name lies outside it");
    // Older compilers leave the names out of a module that is stripped.
    const bool has_name = stored && *stored;
    names_.push_back(has_name ? std::string(stored, strnlen(stored, kLongestName)) : "#" + std::to_string(i));
    const char* name = names_.back().c_str();
    const abi::Needs& needs = library.attributes[i].needs;
    kernels.push_back({library.functions[i], name, needs.local_memory_pages * abi::kLocalMemoryPageSize});
    exports_.push_back({name, needs.constant_count, needs.binding_count});
  }
  export_count = count;
  exports = exports_.data();
  costs.emplace(count);
  return nullptr;
}

Status KernelExecutable::BindImports(const char* const* names, uint32_t count) {
  if (count == 0) return nullptr;
  if (!image_->HasArray(names, count)) return Damaged("its table of imports lies outside it");
  for (uint32_t i = 0; i < count; i++) {
    if (!image_->HasString(names[i])) return Damaged("an import's name lies outside it");
  }
  imports_.resize(count);
  import_contexts_.resize(count);
  environment.imports = imports_.data();
  environment.import_contexts = import_contexts_.data();

  const auto& plugins = static_cast<Device*>(device)->plugins;
  for (auto plugin = plugins.rbegin(); plugin != plugins.rend(); ++plugin) {
    RT_TRY((*plugin)->Resolve({names, count}, imports_.data(), import_contexts_.data()));
  }
  for (uint32_t i = 0; i < count; i++) {
    if (!imports_[i] && names[i] == kDataCheckSymbol) imports_[i] = DataCheck;
    if (!imports_[i] && IsOwnKernel(names[i])) RT_TRY(BindOwnKernel(names[i], i));
  }
  std::string missing;
  for (uint32_t i = 0; i < count && missing.size() < kLongestName; i++) {
    if (!imports_[i] && names[i][0] != '?') missing.append(missing.empty() ? "" : ", ").append(names[i]);
  }
  if (missing.empty()) return nullptr;
  return Fail(RT_NOT_FOUND,
              "the executable's kernels import %s, which %s; name a file that does in the device option "
              "executable_plugin",
              missing.c_str(), plugins.empty() ? "nothing provides" : "no plugin of this device provides");
}

Status KernelExecutable::BindOwnKernel(const char* name, uint32_t index) {
  wants_own_kernels = !own_kernels;
  imports_[index] = own_kernels ? own_kernels->find(own_kernels, name) : nullptr;
  if (!imports_[index]) {
    return Fail(RT_NOT_FOUND, "the module needs the kernel %s, which this release of rt lacks; update rt", name);
  }
  own_context_.threads = static_cast<Device*>(device)->settings.threads;
  import_contexts_[index] = &own_context_;
  return nullptr;
}

}  // namespace rt::cpu
