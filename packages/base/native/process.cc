#include "process.h"

#include <cstdlib>
#include <cstring>

#include "allocator.h"
#include "kernel_names.h"
#include "platform/address_space.h"
#include "platform/guard.h"
#include "platform/signals.h"
#include "statistics.h"

namespace rt {
namespace {

// Keeps one reference of its own, so it is never destroyed.
constinit rt_status out_of_memory = {{1, RT_KIND_STATUS, nullptr}, RT_RESOURCE_EXHAUSTED, "out of memory"};

void DestroyStatus(rt_object* status) {
  free(status);
  CountObjects(-1);
}

rt_status* MakeStatus(rt_code code, const char* message) {
  const size_t message_size = strlen(message) + 1;
  auto* status = static_cast<rt_status*>(malloc(sizeof(rt_status) + message_size));
  if (!status) {
    rt_retain(&out_of_memory.object);
    return &out_of_memory;
  }
  auto* copy = static_cast<const char*>(memcpy(status + 1, message, message_size));
  *status = {{1, RT_KIND_STATUS, DestroyStatus}, code, copy};
  CountObjects(1);
  return status;
}

}  // namespace

constinit const rt_process kProcess = {
    .make_status = MakeStatus,
    .allocate = Allocate,
    .deallocate = Deallocate,
    .admit_allocation = AdmitAllocation,
    .count_objects = CountObjects,
    .run_guarded = RunGuarded,
    .kernel_name_cell = KernelNameCell,
    .running_kernels = RunningKernels,
    .admit_mappings = AdmitMappings,
    .keep_fault_handlers = KeepFaultHandlers,
};

}  // namespace rt
