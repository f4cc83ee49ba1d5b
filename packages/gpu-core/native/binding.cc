// The addon of either driver. src/addon.ts describes its functions, and has checked their arguments' types.
#include <cstring>

#include "channel.h"
#include "device.h"
#include "executable.h"
#include "rt/call.h"

namespace rt::gpu {
namespace {

LibraryRequest LibraryArgument(const Call& call, size_t index) {
  std::vector<std::string> words = call.Texts(index);
  if (words.size() < 2) return {};
  return {words[0], {words.begin() + 2, words.end()}, words[1]};
}

Status DeviceArgument(const Call& call, size_t index, Device** device) {
  rt_device* found = nullptr;
  RT_TRY(FromSlot(call.base, call.Number(index), RT_KIND_DRIVER_DEVICE, "device", &found));
  *device = Device::From(found);
  return *device ? nullptr : Fail(RT_INVALID_ARGUMENT, "expected a device of the %s driver", kDriverName);
}

Status ListDevices(Call& call) {
  const Vendor* vendor;
  int count;
  RT_TRY(LoadVendor(LibraryArgument(call, 0), &vendor, &count));
  std::vector<napi_value> rows;
  for (int ordinal = 0; ordinal < count; ordinal++) {
    Description device = {};
    RT_TRY(Gpu(*vendor, ordinal).Check(vendor->Describe(ordinal, &device), "describe itself"));
    rows.push_back(call.MakeArray({call.MakeText({device.name, strnlen(device.name, sizeof device.name)}),
                                   call.MakeBuffer(device.uuid), call.MakeText(device.architecture),
                                   call.MakeNumber(device.memory_bytes)}));
  }
  call.result = call.MakeArray(rows);
  return nullptr;
}

Status OpenDevice(Call& call) {
  const Vendor* vendor;
  int count;
  RT_TRY(LoadVendor(LibraryArgument(call, 1), &vendor, &count));
  Ref<Device> device;
  RT_TRY(Device::Open(*vendor, call.Integer(2), {call.Flag(3), call.Flag(4)}, &device));
  ToSlot(call.base, call.Integer(0), std::move(device));
  return nullptr;
}

Status LoadExecutable(Call& call) {
  Device* device = nullptr;
  RT_TRY(DeviceArgument(call, 1, &device));
  std::vector<std::string> names = call.Texts(3);
  std::string numbers = call.Text(4);
  uint32_t row[7];
  if (numbers.size() != names.size() * sizeof row) return Fail(RT_INVALID_ARGUMENT, "expected 7 numbers a kernel");
  std::vector<Kernel> kernels;
  for (size_t i = 0; i < names.size(); i++) {
    std::memcpy(row, &numbers[i * sizeof row], sizeof row);
    kernels.push_back({names[i], row[0], {row[1], row[2], row[3]}, row[4], row[5], row[6]});
  }
  Ref<Executable> executable;
  RT_TRY(Executable::Load(device, call.Texts(2), std::move(kernels), &executable));
  ToSlot(call.base, call.Integer(0), std::move(executable));
  return nullptr;
}

Status MakeChannelId(Call& call) {
  Device* device = nullptr;
  RT_TRY(DeviceArgument(call, 0, &device));
  NcclId id = {};
  RT_TRY(Channel::MakeId(device, LibraryArgument(call, 1), &id));
  call.result = call.MakeBuffer(id.bytes);
  return nullptr;
}

Status JoinChannel(Call& call) {
  Device* device = nullptr;
  RT_TRY(DeviceArgument(call, 1, &device));
  NcclId id = {};
  call.Text(3).copy(id.bytes, sizeof id.bytes);
  Ref<Channel> channel;
  RT_TRY(Channel::Join(device, LibraryArgument(call, 2), id, call.Integer(4), call.Integer(5), &channel));
  ToSlot(call.base, call.Integer(0), std::move(channel));
  return nullptr;
}

Status SplitChannel(Call& call) {
  rt_channel* found = nullptr;
  RT_TRY(FromSlot(call.base, call.Integer(1), RT_KIND_CHANNEL, "channel", &found));
  Channel* parent = Channel::From(found);
  if (!parent) return Fail(RT_INVALID_ARGUMENT, "expected a channel of the %s driver", kDriverName);
  Ref<Channel> part;
  RT_TRY(parent->Split(call.Integer(2), call.Integer(3), &part));
  if (part) ToSlot(call.base, call.Integer(0), std::move(part));
  return nullptr;
}

void Export(napi_env env, napi_value exports, rt_base* base) {
  Define<ListDevices>(env, exports, base, "listDevices");
  Define<OpenDevice>(env, exports, base, "openDevice");
  Define<LoadExecutable>(env, exports, base, "loadExecutable");
  Define<MakeChannelId>(env, exports, base, "makeChannelId");
  Define<JoinChannel>(env, exports, base, "joinChannel");
  Define<SplitChannel>(env, exports, base, "splitChannel");
}

}  // namespace
}  // namespace rt::gpu

NAPI_MODULE_INIT() { return rt::DefineInitialize<rt::gpu::Export>(env, exports, rt::gpu::kDriverName); }
