#include "validation.h"

#include <bit>
#include <cinttypes>

namespace rt::hal {
namespace {

// Drivers may keep a dispatch's arguments on the stack.
constexpr uint32_t kMaxConstants = 1024;
constexpr uint32_t kMaxBindings = 255;

Status CheckWritable(const Range& target) {
  if (!target.allocation || !target.allocation->immutable()) return nullptr;
  return Fail(RT_PERMISSION_DENIED, "a command's target is a constant, and cannot be written");
}

Status CheckFill(uint32_t pattern_length, const Range& target) {
  if (!std::has_single_bit(pattern_length) || pattern_length > 8) {
    return Fail(RT_INVALID_ARGUMENT, "a fill pattern has 1, 2, 4 or 8 bytes, but this has %u", pattern_length);
  }
  if (target.offset % pattern_length || target.length % pattern_length) {
    return Fail(RT_INVALID_ARGUMENT,
                "a fill's offset and length must be multiples of its pattern's %u bytes, but are %" PRIu64
                " and %" PRIu64,
                pattern_length, target.offset, target.length);
  }
  return CheckWritable(target);
}

Status CheckCopy(const Range& source, const Range& target) {
  if (target.length < source.length) {
    return Fail(RT_OUT_OF_RANGE, "a copy's source has %" PRIu64 " bytes, but its target only %" PRIu64, source.length,
                target.length);
  }
  bool overlap = source.offset < target.offset + source.length && target.offset < source.offset + source.length;
  if (source.allocation == target.allocation && overlap) {
    return Fail(RT_INVALID_ARGUMENT,
                "the source and target of a copy overlap: %" PRIu64 " bytes from offset %" PRIu64 " to offset %" PRIu64
                " of one buffer",
                source.length, source.offset, target.offset);
  }
  return CheckWritable(target);
}

Status CheckWorkgroupCount(const Range& count) {
  if (count.length >= 3 * sizeof(uint32_t) && count.offset % sizeof(uint32_t) == 0) return nullptr;
  return Fail(RT_INVALID_ARGUMENT,
              "a workgroup count takes 12 bytes at a multiple of 4, but got %" PRIu64 " at offset %" PRIu64,
              count.length, count.offset);
}

}  // namespace

Status CheckDispatch(const rt_command& command, const Device& device) {
  const auto& dispatch = command.dispatch;
  const rt_executable& executable = *dispatch.executable;
  if (dispatch.ordinal >= executable.export_count) {
    return Fail(RT_OUT_OF_RANGE, "the executable has %u kernels, but number %u was asked for", executable.export_count,
                dispatch.ordinal);
  }
  const rt_export& kernel = executable.exports[dispatch.ordinal];
  if (executable.device != device.driven.get()) {
    return Fail(RT_INVALID_ARGUMENT, "the kernel %s was loaded on another device than its command buffer's",
                kernel.name);
  }
  uint32_t bindings = command.binding_count - dispatch.is_indirect;
  if (dispatch.constant_count < kernel.constant_count || bindings < kernel.binding_count) {
    return Fail(RT_INVALID_ARGUMENT, "the kernel %s takes %u constants and %u bindings, but got %u and %u", kernel.name,
                kernel.constant_count, kernel.binding_count, dispatch.constant_count, bindings);
  }
  if (dispatch.constant_count > kMaxConstants || bindings > kMaxBindings) {
    return Fail(RT_OUT_OF_RANGE, "a dispatch has at most %u constants and %u bindings, but that of %s has %u and %u",
                kMaxConstants, kMaxBindings, kernel.name, dispatch.constant_count, bindings);
  }
  return nullptr;
}

Status CheckRanges(const rt_command& command, std::span<const PlannedRange> ranges, std::span<const Range> sources) {
  auto range = [&](size_t index) { return ranges[index].In(sources[ranges[index].source]); };
  switch (command.type) {
    case RT_COMMAND_BARRIER:
      return nullptr;
    case RT_COMMAND_FILL:
      return CheckFill(command.fill.pattern_length, range(0));
    case RT_COMMAND_UPDATE:
      return CheckWritable(range(0));
    case RT_COMMAND_COPY:
      return CheckCopy(range(0), range(1));
    case RT_COMMAND_DISPATCH:
      return CheckWorkgroupCount(range(ranges.size() - 1));
    case RT_COMMAND_COLLECTIVE:
      RT_TRY(CheckCollective(command, range(0), range(1)));
      return CheckWritable(range(1));
  }
  return nullptr;
}

}  // namespace rt::hal
