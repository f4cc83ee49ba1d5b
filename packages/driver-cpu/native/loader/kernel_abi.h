// The structures that compiled kernels share with a runtime, in versions 0.5 and 0.6 of IREE's CPU kernel ABI.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rt::cpu::abi {

inline constexpr uint32_t kOldestVersion = 5;
inline constexpr uint32_t kNewestVersion = 6;
inline constexpr uint32_t kLocalMemoryPageSize = 4096;
inline constexpr char kQuerySymbol[] = "iree_hal_executable_library_query";

using Import = int (*)(void* parameters, void* context, void* reserved);

struct Environment {
  const uint32_t* constants;
  int (*call_import)(Import import, void* parameters, void* context, void* reserved);
  const Import* imports;
  void* const* import_contexts;
  uint64_t processor_data[8];
};

struct DispatchState {
  uint32_t size_x, size_y;
  uint16_t size_z;
  uint16_t constant_count;
  uint32_t count_x, count_y;
  uint16_t count_z;
  uint8_t max_concurrent;
  uint8_t binding_count;
  const uint32_t* constants;
  void* const* bindings;
  const size_t* binding_lengths;
};

struct WorkgroupState {
  uint32_t x, y;
  uint16_t z;
  uint16_t reserved;
  uint32_t processor;
  void* local_memory;
  uint32_t local_memory_size;
};

using KernelFunction = int (*)(const Environment*, const DispatchState*, const WorkgroupState*);

struct Header {
  uint32_t version;
  const char* name;
  uint32_t features;
  uint32_t sanitizer;
};

struct Needs {
  uint16_t local_memory_pages;
  uint8_t constant_count;
  uint8_t binding_count;
};

// The two versions differ in an export's attributes, and in which tables lie beside its name.
struct Version5 {
  struct Attributes {
    Needs needs;
    uint8_t unused[68];
  };
  static constexpr int kTablesBeforeNames = 0;
  static constexpr int kTablesAfterNames = 3;
};

struct Version6 {
  struct Attributes {
    uint64_t flags;
    Needs needs;
    uint8_t unused[52];
  };
  static constexpr int kTablesBeforeNames = 2;
  static constexpr int kTablesAfterNames = 4;
};

template <typename Version>
struct Library {
  const char* const* names() const { return static_cast<const char* const*>(tables[Version::kTablesBeforeNames]); }

  const Header* header;
  uint32_t import_count;
  const char* const* import_names;  // an optional one starts with "?"
  uint32_t export_count;
  const KernelFunction* functions;
  const typename Version::Attributes* attributes;
  const void* tables[Version::kTablesBeforeNames + 1 + Version::kTablesAfterNames];
  uint32_t constant_count;
};

// Gives a Library, or null where it is not of exactly that version.
using Query = const Header* const* (*)(uint32_t version, const Environment*);

static_assert(sizeof(Version5::Attributes) == 72 && sizeof(Version6::Attributes) == 64);
static_assert(sizeof(DispatchState) == 48 && sizeof(WorkgroupState) == 32);

}  // namespace rt::cpu::abi
