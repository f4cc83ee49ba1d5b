#include "device.h"

#include "scheduler.h"

namespace rt::hal {
namespace {

struct HostDevice : rt_device {
  static constexpr uint32_t kKind = RT_KIND_DRIVER_DEVICE;
};

constexpr rt_driver kHostDriver = [] {
  rt_driver driver{};
  driver.abi = RT_DRIVER_ABI;
  driver.size = sizeof(rt_driver);
  driver.allocate = [](rt_device*, rt_memory_kind, uint64_t size, rt_memory* memory) {
    void* host = nullptr;
    rt_status* status = Process().allocate(size, &host);
    *memory = {reinterpret_cast<uint64_t>(host), static_cast<uint8_t*>(host)};
    return status;
  };
  driver.free = [](rt_device*, rt_memory_kind, uint64_t size, rt_memory memory) {
    Process().deallocate(memory.host, size);
  };
  driver.is_quick = [](rt_device*, const rt_run*, uint64_t) { return 1; };
  driver.issue = [](rt_device*, rt_run*) {
    return Fail(RT_UNIMPLEMENTED, "the host's memory runs no commands").Leak();
  };
  return driver;
}();

}  // namespace

Device::Device(Ref<rt_device> driven, uint64_t pool_limit, std::shared_ptr<Scheduler> scheduler)
    : driven(std::move(driven)),
      pool(this->driven.get(), pool_limit),
      scheduler(std::move(scheduler)),
      queue(this->scheduler->OpenQueue(works_alone())) {}

Device::~Device() { scheduler->CloseQueue(*queue); }

Ref<rt_device> MakeHostDevice() {
  HostDevice* device = Make<HostDevice>().Leak();
  device->driver = &kHostDriver;
  device->shares_host_memory = 1;
  return Ref<rt_device>::Adopt(device);
}

Status CheckDriver(const rt_device& device) {
  const rt_driver* driver = device.driver;
  if (!driver) return Fail(RT_INVALID_ARGUMENT, "the driver's device has no function table");
  if (driver->abi != RT_DRIVER_ABI || driver->size < sizeof(rt_driver)) {
    return Fail(RT_INCOMPATIBLE,
                "the driver was built for native interface %u of @rt/hal, but the installed @rt/hal has %d; "
                "update the older one",
                driver->abi, RT_DRIVER_ABI);
  }
  if (!driver->allocate || !driver->free || !driver->is_quick || !driver->issue) {
    return Fail(RT_INVALID_ARGUMENT, "a driver must have allocate, free, is_quick and issue");
  }
  if (!device.shares_host_memory && (!driver->upload || !driver->download)) {
    return Fail(RT_INVALID_ARGUMENT, "a driver with memory of its own must have upload and download");
  }
  return nullptr;
}

}  // namespace rt::hal
