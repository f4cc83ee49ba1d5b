#include "plan.h"

#include <algorithm>
#include <cinttypes>
#include <unordered_map>

#include "validation.h"

namespace rt::hal {
namespace {

constexpr uint32_t kEndOfCommands = 6;
constexpr uint32_t kMaxTablePlaces = 1 << 20;
// Marks a place in the table until the number of the plan's own buffers is known.
constexpr uint32_t kInTable = 1u << 31;
constexpr size_t kRangeWords = 4;
constexpr size_t kMaxReserved = 1 << 16;
// Most plans fit in this many of each thing, and so allocate each list once.
constexpr size_t kFew = 8;

class Decoder {
 public:
  Decoder(Plan& plan, BlockReader& reader) : plan_(plan), reader_(reader) {}

  Status Run() {
    plan_.commands.reserve(std::min<size_t>(reader_.Word(), kMaxReserved));
    plan_.ranges.reserve(std::min<size_t>(reader_.Word(), kMaxReserved));
    for (uint32_t type; (type = reader_.Word()) != kEndOfCommands;) {
      rt_command command{};
      command.first_binding = plan_.ranges.size();
      RT_TRY(ReadOperands(type, command));
      for (uint32_t index = 0; index < command.binding_count; index++) RT_TRY(ReadRange());
      RT_TRY(reader_.Check());
      plan_.commands.push_back(command);
    }
    return Link();
  }

 private:
  Status ReadOperands(uint32_t type, rt_command& command) {
    if (type > RT_COMMAND_COLLECTIVE) return Fail(RT_INVALID_ARGUMENT, "there is no command number %u", type);
    command.type = rt_command_type(type);
    switch (command.type) {
      case RT_COMMAND_BARRIER:
        return nullptr;
      case RT_COMMAND_FILL:
        command.binding_count = 1;
        command.fill.pattern = reader_.Word();
        command.fill.pattern |= uint64_t(reader_.Word()) << 32;
        command.fill.pattern_length = reader_.Word();
        return nullptr;
      case RT_COMMAND_UPDATE: {
        command.binding_count = 1;
        std::span<const uint8_t> data = reader_.Bytes();
        command.update.data = plan_.updates.emplace_back(data.begin(), data.end()).data();
        return nullptr;
      }
      case RT_COMMAND_COPY:
        command.binding_count = 2;
        return nullptr;
      case RT_COMMAND_DISPATCH:
        return ReadDispatch(command);
      case RT_COMMAND_COLLECTIVE:
        command.binding_count = 2;
        command.collective.channel = Hold(plan_.channels, reader_.Required<rt_channel>(RT_KIND_CHANNEL));
        command.collective.operation = reader_.Word();
        command.collective.parameter = reader_.Word();
        command.collective.element_count = reader_.Size();
        return nullptr;
    }
    return nullptr;
  }

  Status ReadDispatch(rt_command& command) {
    auto& dispatch = command.dispatch;
    dispatch.executable = Hold(plan_.executables, reader_.Required<rt_executable>(RT_KIND_EXECUTABLE));
    dispatch.ordinal = std::min<uint64_t>(reader_.Size(), UINT32_MAX);
    dispatch.is_indirect = reader_.Flag();
    for (uint32_t& count : dispatch.workgroup_count) count = reader_.Word();
    dispatch.constant_count = reader_.Count(1);
    for (uint32_t index = 0; index < dispatch.constant_count; index++) plan_.constants.push_back(reader_.Word());
    command.binding_count = reader_.Count(kRangeWords) + dispatch.is_indirect;
    RT_TRY(reader_.Check());
    return CheckDispatch(command, *plan_.device);
  }

  Status ReadRange() {
    auto* buffer = reader_.Optional<Allocation>();
    uint64_t place = reader_.Size();
    PlannedRange range{0, reader_.Size(), reader_.Length()};
    if (buffer) {
      RT_TRY(CheckRange(*buffer, range.offset, range.length));
      auto [entry, is_new] = sources_.try_emplace(buffer, plan_.buffers.size() + 1);
      if (is_new) plan_.buffers.push_back(Ref<Allocation>::Share(buffer));
      range.source = entry->second;
    } else if (place-- > 0) {
      if (place >= kMaxTablePlaces) {
        return Fail(RT_OUT_OF_RANGE, "a binding table has at most %u places, but a command names number %" PRIu64,
                    kMaxTablePlaces, place);
      }
      plan_.table_needs.reserve(kFew);
      if (place >= plan_.table_needs.size()) plan_.table_needs.resize(place + 1, kWhole);
      uint64_t& needs = plan_.table_needs[place];
      needs = std::max(needs == kWhole ? 0 : needs, range.offset + (range.length == kWhole ? 0 : range.length));
      range.source = kInTable | place;
    } else {
      range = {};
    }
    plan_.ranges.push_back(range);
    return nullptr;
  }

  // Fills in what had to wait for the lists to stop growing, and checks the commands that use no table.
  Status Link() {
    thread_local std::vector<Range> sources;
    plan_.ListOwnSources(&sources);
    const uint32_t* constants = plan_.constants.data();
    auto update = plan_.updates.begin();
    for (rt_command& command : plan_.commands) {
      std::span ranges(plan_.ranges.data() + command.first_binding, command.binding_count);
      bool uses_table = false;
      for (PlannedRange& range : ranges) {
        uses_table |= (range.source & kInTable) != 0;
        if (range.source & kInTable) range.source = sources.size() + (range.source & ~kInTable);
      }
      if (command.type == RT_COMMAND_DISPATCH) {
        command.dispatch.constants = std::exchange(constants, constants + command.dispatch.constant_count);
      }
      if (command.type == RT_COMMAND_UPDATE && (update++)->size() != ranges[0].length) {
        return Fail(RT_OUT_OF_RANGE, "an update has %zu bytes, but its target has %" PRIu64, update[-1].size(),
                    ranges[0].length);
      }
      if (command.type == RT_COMMAND_COPY && (ranges[0].length == kWhole || ranges[0].length != ranges[1].length)) {
        plan_.open_copies.push_back(command.first_binding);
      }
      if (!HasRangeRules(command)) continue;
      if (uses_table) {
        plan_.table_commands.reserve(kFew);
        plan_.table_commands.push_back(&command - plan_.commands.data());
      } else {
        RT_TRY(CheckRanges(command, ranges, sources));
      }
    }
    return nullptr;
  }

  template <typename T>
  static T* Hold(std::vector<Ref<T>>& held, T* object) {
    if (object && (held.empty() || held.back().get() != object)) held.push_back(Ref<T>::Share(object));
    return object;
  }

  Plan& plan_;
  BlockReader& reader_;
  std::unordered_map<Allocation*, uint32_t> sources_;
};

}  // namespace

Status Plan::Decode(Ref<Device> device, bool is_reusable, BlockReader& reader, Ref<Plan>* decoded) {
  Ref<Plan> plan = Make<Plan>();
  plan->device = std::move(device);
  RT_TRY(Decoder(*plan, reader).Run());
  plan->for_driver = {plan->commands.data(), uint32_t(plan->commands.size()), uint32_t(plan->ranges.size()),
                      is_reusable, nullptr};
  *decoded = std::move(plan);
  return nullptr;
}

Plan::~Plan() {
  if (for_driver.driver_state && device->driver.forget_plan) {
    device->driver.forget_plan(device->driven.get(), &for_driver);
  }
}

void Plan::ListOwnSources(std::vector<Range>* sources) const {
  sources->assign(1, Range{});
  for (const Ref<Allocation>& buffer : buffers) sources->push_back({buffer.get(), 0, buffer->size()});
}

Status Plan::CheckTable(std::vector<Range>* sources) const {
  size_t start = 1 + buffers.size();
  size_t given = sources->size() - start;
  sources->resize(start + table_needs.size());
  for (size_t place = 0; place < table_needs.size(); place++) {
    Range& range = (*sources)[start + place];
    if (table_needs[place] == kWhole) {
      range = {};
    } else if (place >= given || (!range.allocation && table_needs[place] > 0)) {
      return Fail(RT_INVALID_ARGUMENT, "the commands use place %zu of the binding table, which has no buffer there",
                  place);
    } else if (range.length < table_needs[place]) {
      return Fail(RT_OUT_OF_RANGE,
                  "the commands use %" PRIu64 " bytes at place %zu of the binding table, which has %" PRIu64,
                  table_needs[place], place, range.length);
    }
  }
  for (uint32_t index : table_commands) {
    const rt_command& command = commands[index];
    RT_TRY(CheckRanges(command, {ranges.data() + command.first_binding, command.binding_count}, *sources));
  }
  return nullptr;
}

}  // namespace rt::hal
