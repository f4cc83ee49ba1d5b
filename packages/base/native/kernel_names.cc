#include "kernel_names.h"

#include "signal_safe_list.h"

namespace rt {
namespace {

// Each thread writes its own often, so each has a cache line to itself.
struct alignas(64) Cell {
  const char* name = nullptr;
};

constinit SignalSafeList<Cell> cells;

struct ThreadCell {
  ~ThreadCell() { entry->GiveBack(); }
  SignalSafeList<Cell>::Entry* entry = cells.Take();
};

}  // namespace

const char** KernelNameCell() {
  thread_local ThreadCell cell;
  return &cell.entry->name;
}

size_t RunningKernels(const char** names, size_t most) {
  size_t count = 0;
  for (auto* cell = cells.first(); cell && count < most; cell = cell->next) {
    if (const char* name = __atomic_load_n(&cell->name, __ATOMIC_RELAXED)) names[count++] = name;
  }
  return count;
}

}  // namespace rt
