#include <sys/mman.h>

#include <cinttypes>
#include <optional>

#include "allocator.h"
#include "platform/address_space.h"
#include "platform/sealed_pages.h"
#include "platform/watched_range.h"
#include "statistics.h"

namespace rt {
namespace {

// With a page on each side, for loads that pass its ends.
uint64_t ReservedSize(uint64_t size) { return RoundUp(size, PageSize()) + 2 * PageSize(); }

struct Pages : rt_bytes {
  static constexpr uint32_t kKind = RT_KIND_BYTES;

  Pages(uint8_t* reserved, uint64_t byte_count) : rt_bytes{} {
    data = reserved + PageSize();
    size = byte_count;
    check = Check;
    watch.emplace(reserved, ReservedSize(size));
    CountAllocation(size);
  }

  ~Pages() {
    watch.reset();
    ReleaseAddresses(data - PageSize(), ReservedSize(size));
    CountDeallocation(size);
  }

  static rt_status* Check(rt_bytes* self) {
    return (*static_cast<Pages*>(self)->watch)->is_written ? WrittenConstant().Leak() : nullptr;
  }

  std::optional<WatchedRange> watch;
};

}  // namespace

Status AllocatePages(uint64_t size, Ref<rt_bytes>* bytes) {
  uint8_t* reserved = nullptr;
  RT_TRY(AdmitSize(size));
  RT_TRY(ReserveAddresses(ReservedSize(size), 1, &reserved));
  Ref<Pages> pages = Make<Pages>(reserved, size);
  if (!CommitMemory(reserved, ReservedSize(size))) {
    return Fail(RT_RESOURCE_EXHAUSTED, "out of memory for %" PRIu64 " bytes of constants", size);
  }
  PreferHugePages(reserved, ReservedSize(size));
  *bytes = Ref<rt_bytes>::Adopt(pages.Leak());
  return nullptr;
}

Status SealPages(rt_bytes* bytes) {
  if (bytes->check != Pages::Check) return Fail(RT_INVALID_ARGUMENT, "these bytes have no pages of their own");
  if (mprotect(bytes->data - PageSize(), ReservedSize(bytes->size), PROT_READ) == 0) return nullptr;
  return Fail(RT_RESOURCE_EXHAUSTED, "cannot make %" PRIu64 " bytes of constants read-only", bytes->size);
}

Status WrittenConstant() {
  return Fail(RT_DATA_LOSS,
              "a model's constants were written to, by a vmvx kernel, an imported function or a view of them; "
              "load the model again, and copy a constant before it is changed in place");
}

}  // namespace rt
