#include <cstring>

#include "code_object.h"
#include "commands.h"
#include "device.h"
#include "memory.h"

namespace standin {
namespace {

struct Arguments {
  std::vector<void*> buffers;
  std::vector<std::string> constants;
};

void CheckDimensions(const Kernel& kernel, const hipKernelNodeParams& launch) {
  const std::vector<uint64_t> grid = {launch.gridDim.x, launch.gridDim.y, launch.gridDim.z};
  const std::vector<uint64_t> block = {launch.blockDim.x, launch.blockDim.y, launch.blockDim.z};
  const auto reject = [&](const char* why) { Misuse(hipErrorInvalidConfiguration, kernel.name + why); };
  for (size_t axis = 0; axis < 3; ++axis) {
    if (grid[axis] == 0 || block[axis] == 0) reject(" has an empty grid or block");
    if (grid[axis] * block[axis] > UINT32_MAX) reject(" has 2^32 threads or more along an axis");
  }
  if (block[0] * block[1] * block[2] > kernel.max_threads) reject(" has too many threads in a block");
  if (!kernel.required_block.empty() && block != kernel.required_block) reject(" was compiled for another block");
  if (kernel.shared_bytes + launch.sharedMemBytes > kSharedBytesPerBlock) reject(" asks for too much shared memory");
}

// `extra` lists keys and values: 1 for the packed arguments, 2 for a pointer to their size, and 3 to end.
const uint8_t* PackedArgument(void** extra, const Parameter& parameter) {
  const auto key = [&](size_t index) { return reinterpret_cast<uintptr_t>(extra[index]); };
  if (key(0) != 1 || key(2) != 2 || key(4) != 3) Misuse(hipErrorInvalidValue, "`extra` is malformed");
  if (parameter.offset + parameter.size > Required(static_cast<size_t*>(extra[3]))) {
    Misuse(hipErrorInvalidValue, "the packed arguments are too short");
  }
  return static_cast<const uint8_t*>(extra[1]) + parameter.offset;
}

Arguments ReadArguments(const Kernel& kernel, const hipKernelNodeParams& launch) {
  if (!kernel.parameters.empty() && !launch.kernelParams == !launch.extra) {
    Misuse(hipErrorInvalidValue, "expected arguments in one of `kernelParams` and `extra`");
  }
  Arguments arguments;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    const void* given = launch.extra ? PackedArgument(launch.extra, parameter) : launch.kernelParams[i];
    uint64_t value = 0;
    memcpy(&value, &Required(static_cast<const char*>(given)), std::min(parameter.size, sizeof value));
    if (parameter.is_buffer) {
      arguments.buffers.push_back(reinterpret_cast<void*>(value));
    } else {
      arguments.constants.push_back(std::to_string(value));
    }
  }
  return arguments;
}

std::string DescribeExtent(dim3 extent) { return Format("[%u,%u,%u]", extent.x, extent.y, extent.z); }

}  // namespace

Command LaunchCommand(const hipKernelNodeParams& launch) {
  const hipHandle handle = launch.func;
  const Kernel& kernel = *Find<Function>(handle)->kernel;
  CheckDimensions(kernel, launch);
  const Arguments arguments = ReadArguments(kernel, launch);
  const std::string description =
      Format("\"kernel\":%s,\"grid\":%s,\"block\":%s,\"sharedBytes\":%u,\"constants\":[%s]", Quote(kernel.name).c_str(),
             DescribeExtent(launch.gridDim).c_str(), DescribeExtent(launch.blockDim).c_str(), launch.sharedMemBytes,
             Join(arguments.constants).c_str());

  return [handle, description, buffers = arguments.buffers](int device, bool in_graph) {
    const std::shared_ptr<Function> function = Find<Function>(handle);
    RequireDevice(*function, device);
    Work work = {.uses = {function->module}};
    std::vector<std::string> offsets;
    for (void* buffer : buffers) {
      if (!buffer) {
        offsets.push_back("null");
        continue;
      }
      const Range range = ResolveOn(device, buffer, 0);
      offsets.push_back(std::to_string(range.Offset()));
      work.uses.push_back(range.allocation);
    }
    const std::string fields = Format("\"device\":%d,%s,\"offsets\":[%s],\"inGraph\":%s", device, description.c_str(),
                                      Join(offsets).c_str(), in_graph ? "true" : "false");
    work.run = [device, fields] {
      Log("launch", fields);
      GetDevice(device).fault = InjectedFault("kernel");
      SleepUnlocked(GetSettings().kernel_microseconds);
    };
    return work;
  };
}

}  // namespace standin
