// A finalized command buffer. What can be checked is checked once, and the rest for each binding table.
#pragma once

#include "allocation.h"
#include "block_reader.h"

namespace rt::hal {

// A command's range, before a binding table says where it is.
struct PlannedRange {
  // Among a run's sources: nothing, then the plan's own buffers, then the table.
  uint32_t source;
  uint64_t offset;
  uint64_t length;  // may be kWhole

  Range In(const Range& whole) const {
    return {whole.allocation, whole.offset + offset, length == kWhole ? whole.length - offset : length};
  }
};

struct Plan : Object {
  static constexpr uint32_t kKind = kPlanKind;

  // Reads commands as src/core/command-buffer.ts writes them.
  static Status Decode(Ref<Device> device, bool is_reusable, BlockReader& reader, Ref<Plan>* plan);
  ~Plan();

  // Starts a run's sources. The table follows.
  void ListOwnSources(std::vector<Range>* sources) const;
  // Checks the table in `sources`, and drops the places that no command uses.
  Status CheckTable(std::vector<Range>* sources) const;

  Ref<Device> device;
  rt_plan for_driver{};
  // What a profile knows it by.
  std::atomic<uint32_t> tag = 0;
  std::vector<rt_command> commands;
  std::vector<PlannedRange> ranges;
  std::vector<Ref<Allocation>> buffers;
  // For each place in the table, the bytes that it must have, or kWhole where nothing uses it.
  std::vector<uint64_t> table_needs;
  // The commands whose checks depend on the table.
  std::vector<uint32_t> table_commands;
  // The first range of each copy whose target may be longer than its source.
  std::vector<uint32_t> open_copies;
  std::vector<Ref<rt_executable>> executables;
  std::vector<Ref<rt_channel>> channels;
  std::vector<uint32_t> constants;
  std::vector<std::vector<uint8_t>> updates;
};

}  // namespace rt::hal
