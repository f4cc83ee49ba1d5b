#include <cstring>

#include "commands.h"
#include "device.h"
#include "memory.h"

namespace standin {
namespace {

void CheckDirection(const Range& range, bool is_said_to_be_device, const char* side) {
  // A device reaches pinned memory, so that may be called either.
  if (is_said_to_be_device ? range.allocation != nullptr : !range.IsOn(MemoryKind::kDevice)) return;
  Misuse(hipErrorInvalidMemcpyDirection,
         Format("the %s is not %s memory", side, is_said_to_be_device ? "device" : "host"));
}

}  // namespace

Command CopyCommand(void* target_address, const void* source_address, size_t length, hipMemcpyKind kind) {
  return [=](int device, bool) -> Work {
    if (length == 0) return {};
    const Range target = Resolve(target_address, length);
    const Range source = Resolve(source_address, length);
    if (kind != hipMemcpyDefault) {
      CheckDirection(target, kind == hipMemcpyHostToDevice || kind == hipMemcpyDeviceToDevice, "target");
      CheckDirection(source, kind == hipMemcpyDeviceToHost || kind == hipMemcpyDeviceToDevice, "source");
    }
    if (target.bytes < source.bytes + length && source.bytes < target.bytes + length) {
      Misuse(hipErrorInvalidValue, "the source and the target overlap");
    }
    Work work;
    if (target.allocation) work.uses.push_back(target.allocation);
    if (source.allocation) work.uses.push_back(source.allocation);
    work.run = [=] {
      if ((GetDevice(device).fault = InjectedFault("copy"))) return;
      Unlocked unlocked;
      memcpy(target.bytes, source.bytes, length);
    };
    return work;
  };
}

Command FillCommand(void* target_address, uint32_t value, size_t element_size, size_t count) {
  if (element_size != 1 && element_size != 2 && element_size != 4) {
    Misuse(hipErrorInvalidValue, Format("a fill's elements cannot have %zu bytes", element_size));
  }
  if (reinterpret_cast<uintptr_t>(target_address) % element_size != 0) {
    Misuse(hipErrorInvalidValue, Format("%p is not aligned for elements of %zu bytes", target_address, element_size));
  }
  return [=](int device, bool) -> Work {
    if (count == 0) return {};
    const size_t length = element_size * count;
    const Range target = ResolveOn(device, target_address, length);
    const auto fill = [=] {
      Unlocked unlocked;
      memcpy(target.bytes, &value, element_size);
      for (size_t done = element_size; done < length; done *= 2) {
        memcpy(target.bytes + done, target.bytes, std::min(done, length - done));
      }
    };
    return {.run = fill, .uses = {target.allocation}};
  };
}

}  // namespace standin
