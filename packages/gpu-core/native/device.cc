#include "device.h"

namespace rt::gpu {
namespace {

// Runs `work` with the device's GPU entered, for a caller in C.
template <typename Work>
rt_status* On(rt_device* base, Work work) {
  Device& device = *static_cast<Device*>(base);
  Entered entered(device.gpu);
  Status failure = entered.status();
  return (failure ? std::move(failure) : work(device)).Leak();
}

rt_status* DriverAllocate(rt_device* base, rt_memory_kind kind, uint64_t size, rt_memory* memory) {
  return On(base, [&](Device& device) { return device.gpu.Allocate(kind, size, memory); });
}

void DriverFree(rt_device* base, rt_memory_kind kind, uint64_t, rt_memory memory) {
  const Gpu& gpu = static_cast<Device*>(base)->gpu;
  Entered entered(gpu);
  gpu.Free(kind, memory);
}

rt_status* DriverUpload(rt_device* base, uint64_t target, const void* source, uint64_t length) {
  auto* bytes = static_cast<const uint8_t*>(source);
  return On(base, [&](Device& device) { return device.transfers->Upload(target, bytes, length); });
}

rt_status* DriverDownload(rt_device* base, void* target, uint64_t source, uint64_t length) {
  auto* bytes = static_cast<uint8_t*>(target);
  return On(base, [&](Device& device) { return device.transfers->Download(bytes, source, length); });
}

int DriverCanReach(rt_device* base, rt_device* other) {
  Device* peer = Device::From(other);
  return peer && static_cast<Device*>(base)->CanReach(*peer);
}

int DriverIsQuick(rt_device* base, const rt_run* run, uint64_t nanoseconds) {
  return static_cast<Device*>(base)->queue->IsQuick(*run, nanoseconds);
}

rt_status* DriverIssue(rt_device* base, rt_run* run) {
  return On(base, [&](Device& device) { return device.queue->Issue(run); });
}

rt_status* DriverFinish(rt_device* base, rt_run* run, uint64_t nanoseconds, int* ended) {
  Device& device = *static_cast<Device*>(base);
  // The run must be wound up even where this fails, and its event needs no current device.
  Entered entered(device.gpu);
  bool has_ended;
  Status failure = device.queue->Finish(run, nanoseconds, &has_ended);
  *ended = has_ended;
  return failure.Leak();
}

constexpr rt_driver kDriver = [] {
  rt_driver table = {};
  table.abi = RT_DRIVER_ABI;
  table.size = sizeof(rt_driver);
  table.allocate = DriverAllocate;
  table.free = DriverFree;
  table.upload = DriverUpload;
  table.download = DriverDownload;
  table.can_reach = DriverCanReach;
  table.is_quick = DriverIsQuick;
  table.issue = DriverIssue;
  table.finish = DriverFinish;
  return table;
}();

}  // namespace

Device::Device(const Vendor& vendor, int ordinal) : rt_device{}, gpu(vendor, ordinal) { driver = &kDriver; }

Device::~Device() {
  if (!queue) return;
  Entered entered(gpu);
  queue.reset();
  transfers.reset();
}

Status Device::Open(const Vendor& vendor, int ordinal, QueueOptions options, Ref<Device>* opened) {
  Ref<Device> device = Make<Device>(vendor, ordinal);
  RT_TRY(device->gpu.Open());
  Entered entered(device->gpu);
  RT_TRY(entered.status());
  Transfers& transfers = device->transfers.emplace(device->gpu);
  RT_TRY(device->queue.emplace(device.get(), device->gpu, transfers, options).Open());
  *opened = device;
  return nullptr;
}

Device* Device::From(rt_device* device) { return device->driver == &kDriver ? static_cast<Device*>(device) : nullptr; }

bool Device::CanReach(const Device& other) {
  const Vendor& vendor = gpu.vendor();
  const Context& theirs = other.gpu.context();
  if (&other.gpu.vendor() != &vendor) return false;
  if (theirs.ordinal == gpu.context().ordinal) return true;

  std::lock_guard lock(peers_mutex_);
  auto [place, is_new] = peers_.try_emplace(theirs.ordinal);
  std::optional<Gpu>& peer = place->second;
  if (!is_new) return peer.has_value();
  Entered entered(gpu);
  int can = 0;
  if (entered.status() || vendor.CanAccessPeer(gpu.context(), theirs, &can) != kSuccess || !can) return false;
  Result result = vendor.EnablePeerAccess(theirs);
  if (result != kSuccess && result != kPeerAccessAlreadyEnabled) return false;
  if (peer.emplace(vendor, theirs.ordinal).Open()) peer.reset();
  return peer.has_value();
}

}  // namespace rt::gpu
