// One GPU's context, which every other part works in.
#pragma once

#include <string>
#include <vector>

#include "library.h"
#include "rt/interruption.h"
#include "vendor.h"

namespace rt::gpu {

// Loads and initializes the vendor's library. It lasts as long as the process. Fails where it has no device.
Status LoadVendor(const LibraryRequest& request, const Vendor** vendor, int* device_count);

Status VendorFailure(const Vendor& vendor, Result result, const std::string& subject, const std::string& action);

class Gpu {
 public:
  Gpu(const Vendor& vendor, int ordinal);
  Gpu(const Gpu&) = delete;
  ~Gpu();

  Status Open();

  const Vendor& vendor() const { return vendor_; }
  const Context& context() const { return context_; }
  const std::string& uri() const { return uri_; }

  // `action` is what failed, as in "create a stream".
  Status Check(Result result, const char* action) const {
    return result == kSuccess ? nullptr : VendorFailure(vendor_, result, uri_, action);
  }

  // These need the context entered.
  Status Allocate(rt_memory_kind kind, uint64_t size, rt_memory* memory) const;
  void Free(rt_memory_kind kind, rt_memory memory) const;

  // Changes whenever a GPU's memory is freed, after which an address may name another allocation.
  static uint64_t MemoryEpoch();

 private:
  const Vendor& vendor_;
  Context context_;
  std::string uri_;
  bool is_open_ = false;
};

// Makes a GPU current on this thread, and at its end puts back what was current before.
class Entered {
 public:
  explicit Entered(const Gpu& gpu) : gpu_(gpu), result_(gpu.vendor().Enter(gpu.context(), &previous_)) {}
  Entered(const Entered&) = delete;
  ~Entered() {
    if (result_ == kSuccess) gpu_.vendor().Leave(gpu_.context(), previous_);
  }

  Status status() const { return gpu_.Check(result_, "become the thread's current device"); }

 private:
  const Gpu& gpu_;
  int previous_ = 0;
  Result result_;
};

}  // namespace rt::gpu
