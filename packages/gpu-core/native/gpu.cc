#include "gpu.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

namespace rt::gpu {
namespace {

std::atomic<uint64_t> memory_epoch = 0;

rt_code CodeOf(Result result) {
  switch (result) {
    case kOutOfMemory:
    case kLaunchOutOfResources:
      return RT_RESOURCE_EXHAUSTED;
    case kInvalidValue:
    case kInvalidConfiguration:
    case kInvalidImage:
    case kInvalidKernelFile:
      return RT_INVALID_ARGUMENT;
    case kNoDevice:
      return RT_UNAVAILABLE;
    case kNoBinaryForGpu:
    case kUnsupportedPtxVersion:
      return RT_INCOMPATIBLE;
    case kNotFound:
      return RT_NOT_FOUND;
    case kIllegalAddress:
      return RT_OUT_OF_RANGE;
    default:
      return RT_INTERNAL;
  }
}

// One Vendor for each library, so that devices can tell whether they share one.
const Vendor* VendorOf(Symbols& symbols) {
  struct Known {
    std::mutex mutex;
    std::map<void*, std::unique_ptr<Vendor>> vendors;
  };
  static Known* known = new Known;
  std::unique_ptr<Vendor> bound = BindVendor(symbols);
  if (!symbols.missing().empty()) return nullptr;
  std::lock_guard lock(known->mutex);
  return known->vendors.try_emplace(symbols.library(), std::move(bound)).first->second.get();
}

}  // namespace

Status VendorFailure(const Vendor& vendor, Result result, const std::string& subject, const std::string& action) {
  return Fail(CodeOf(result), "%s failed to %s: %s", subject.c_str(), action.c_str(), vendor.Explain(result).c_str());
}

Status LoadVendor(const LibraryRequest& request, const Vendor** vendor, int* device_count) {
  auto bind = [&](Symbols& symbols) { *vendor = VendorOf(symbols); };
  // One release of a library may not know a GPU that another does, so the search goes on past one that finds none.
  LibraryRequest rest = request;
  std::vector<const Vendor*> blind;
  std::string findings;
  for (std::string opened;;
       rest.candidates.erase(rest.candidates.begin(), ++std::ranges::find(rest.candidates, opened))) {
    if (Status failure = OpenLibrary(rest, bind, &opened)) {
      return blind.empty() ? failure : Fail(RT_UNAVAILABLE, "%s, %s", request.title.c_str(), findings.c_str());
    }
    if (std::ranges::count(blind, *vendor) > 0) continue;
    Result result = (*vendor)->Initialize();
    if (result == kSuccess) result = (*vendor)->CountDevices(device_count);
    if (result == kSuccess && *device_count > 0) return nullptr;
    findings += (blind.empty() ? "loaded as " : "; loaded as ") + opened +
                ", found no device that it can use: " + (*vendor)->Explain(result == kSuccess ? kNoDevice : result);
    blind.push_back(*vendor);
  }
}

Gpu::Gpu(const Vendor& vendor, int ordinal)
    : vendor_(vendor), context_{ordinal, nullptr}, uri_(std::string(kDriverName) + "://" + std::to_string(ordinal)) {}

Gpu::~Gpu() {
  if (is_open_) vendor_.CloseContext(context_);
}

Status Gpu::Open() {
  RT_TRY(Check(vendor_.OpenContext(&context_), "open"));
  is_open_ = true;
  return nullptr;
}

Status Gpu::Allocate(rt_memory_kind kind, uint64_t size, rt_memory* memory) const {
  RT_TRY(Process().admit_allocation(size));
  // Neither vendor gives an address for no bytes.
  uint64_t asked = std::max<uint64_t>(size, 1);
  void* host = nullptr;
  Result result;
  if (kind == RT_MEMORY_DEVICE) {
    result = vendor_.Allocate(asked, &memory->address);
  } else if ((result = vendor_.AllocatePinned(asked, &host)) == kSuccess) {
    result = vendor_.AddressOfPinned(host, &memory->address);
    if (result != kSuccess) vendor_.FreePinned(host);
  }
  if (result != kSuccess) {
    const char* what = kind == RT_MEMORY_DEVICE ? " bytes of device memory" : " bytes of pinned host memory";
    return VendorFailure(vendor_, result, uri_, "allocate " + std::to_string(size) + what);
  }
  memory->host = static_cast<uint8_t*>(host);
  return nullptr;
}

void Gpu::Free(rt_memory_kind kind, rt_memory memory) const {
  memory_epoch++;
  if (kind == RT_MEMORY_DEVICE) {
    vendor_.Free(memory.address);
  } else {
    vendor_.FreePinned(memory.host);
  }
}

uint64_t Gpu::MemoryEpoch() { return memory_epoch; }

}  // namespace rt::gpu
