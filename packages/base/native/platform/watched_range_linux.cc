#include <sys/mman.h>

#include "platform/address_space.h"
#include "platform/signals.h"
#include "platform/watched_range.h"

namespace rt {
namespace {

// Many threads can fault at once, each before the first has made the range writable.
constexpr int kMaxRepeats = 1000;

constinit SignalSafeList<RangeRecord> records;

RangeRecord* RecordOf(void* address) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  for (auto* record = records.first(); record; record = record->next) {
    const uintptr_t start = record->start;
    // Reading `start` again rules out a record that went to another range meanwhile.
    if (start != 0 && at >= start && at < record->end && record->start == start) return record;
  }
  return nullptr;
}

}  // namespace

WatchedRange::WatchedRange(const uint8_t* start, uint64_t size) : record_(records.Take()) {
  InstallFaultHandler();
  record_->is_lost = record_->is_written = false;
  record_->repeats = 0;
  record_->end = reinterpret_cast<uintptr_t>(start) + size;
  record_->start = reinterpret_cast<uintptr_t>(start);
}

WatchedRange::~WatchedRange() {
  record_->start = 0;
  record_->GiveBack();
}

bool ReplaceLostFilePages(void* address) {
  RangeRecord* record = RecordOf(address);
  if (!record) return false;
  record->is_lost = true;
  // All that follows is gone too, and one mapping for it spares a fault on each page.
  const uintptr_t page = reinterpret_cast<uintptr_t>(address) / PageSize() * PageSize();
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
  return mmap(reinterpret_cast<void*>(page), record->end - page, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED;
}

bool AllowStrayWrite(void* address) {
  RangeRecord* record = RecordOf(address);
  if (!record) return false;
  // A second fault on writable memory is no write, and would repeat for ever.
  if (record->is_written.exchange(true) && ++record->repeats > kMaxRepeats) return false;
  return CommitMemory(reinterpret_cast<uint8_t*>(record->start.load()), record->end - record->start);
}

}  // namespace rt
