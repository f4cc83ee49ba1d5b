#include "device.h"

#include "run/plan_runner.h"

namespace rt::cpu {
namespace {

rt_status* Allocate(rt_device*, rt_memory_kind, uint64_t size, rt_memory* memory) {
  void* block = nullptr;
  if (rt_status* failure = Process().allocate(size, &block)) return failure;
  *memory = {reinterpret_cast<uintptr_t>(block), static_cast<uint8_t*>(block)};
  return nullptr;
}

void Free(rt_device*, rt_memory_kind, uint64_t size, rt_memory memory) { Process().deallocate(memory.host, size); }

constinit const rt_driver kDriver = [] {
  rt_driver driver = {};
  driver.abi = RT_DRIVER_ABI;
  driver.size = sizeof(rt_driver);
  driver.allocate = Allocate;
  driver.free = Free;
  driver.can_reach = [](rt_device*, rt_device* other) -> int { return other->shares_host_memory != 0; };
  driver.is_quick = [](rt_device*, const rt_run* run, uint64_t nanoseconds) -> int {
    return IsQuick(*run, nanoseconds);
  };
  driver.issue = [](rt_device* device, rt_run* run) { return RunPlan(*static_cast<Device*>(device), *run).Leak(); };
  driver.forget_plan = [](rt_device*, rt_plan* plan) { ForgetPlan(*plan); };
  return driver;
}();

}  // namespace

Device::Device(const DeviceSettings& settings) : rt_device{}, settings(settings) {
  driver = &kDriver;
  shares_host_memory = 1;
}

Device* Device::From(rt_device* device) { return device->driver == &kDriver ? static_cast<Device*>(device) : nullptr; }

}  // namespace rt::cpu
