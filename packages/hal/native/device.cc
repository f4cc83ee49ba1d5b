#include "device.h"

#include <cstring>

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

// The table as it was first released.
constexpr size_t kMinDriverSize = offsetof(rt_driver, get_limits);

rt_driver FullTableOf(const rt_device& device) {
  rt_driver table{};
  std::memcpy(&table, device.driver, std::min<size_t>(device.driver->size, sizeof table));
  return table;
}

rt_limits LimitsOf(rt_device* device, const rt_driver& driver) {
  rt_limits limits{};
  limits.size = sizeof limits;
  if (driver.get_limits) driver.get_limits(device, &limits);
  return limits;
}

}  // namespace

Device::Device(Ref<rt_device> driven, uint64_t pool_limit, std::shared_ptr<Pool> shared_pool,
               std::shared_ptr<Scheduler> scheduler)
    : driven(driven),
      driver(FullTableOf(*driven)),
      limits(LimitsOf(driven.get(), driver)),
      pool(shared_pool ? shared_pool : std::make_shared<Pool>(driven, driver, pool_limit, limits.max_allocation_size)),
      scheduler(std::move(scheduler)),
      queue(this->scheduler->OpenQueue(is_asynchronous())) {}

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
  if (driver->abi != RT_DRIVER_ABI || driver->size < kMinDriverSize) {
    return Fail(RT_INCOMPATIBLE,
                "the driver was built for native interface %u of @rt/hal, but the installed @rt/hal has %d; "
                "update the older one",
                driver->abi, RT_DRIVER_ABI);
  }
  if (!driver->allocate || !driver->free || !driver->is_quick || !driver->issue) {
    return Fail(RT_INVALID_ARGUMENT, "a driver must have allocate, free, is_quick and issue");
  }
  const rt_driver table = FullTableOf(device);
  bool can_copy = table.handle_of ? table.upload_to && table.download_from : table.upload && table.download;
  if (!device.shares_host_memory && !can_copy) {
    return Fail(RT_INVALID_ARGUMENT,
                "a driver with memory of its own must have upload and download, or with handle_of, upload_to and "
                "download_from");
  }
  return nullptr;
}

}  // namespace rt::hal
