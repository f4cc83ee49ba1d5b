// Exports an object with the table of each instruction set that this processor has, from the slowest to the fastest.
#include <node_api.h>

#include "instruction_sets.h"

NAPI_MODULE_INIT() {
  constexpr napi_type_tag kTag = RT_KERNELS_TAG;
  for (const rt::kernels::InstructionSet* set : rt::kernels::InstructionSets()) {
    if (!set->is_present()) continue;
    const rt_kernels* kernels = set;
    napi_value table;
    if (napi_create_external(env, const_cast<rt_kernels*>(kernels), nullptr, nullptr, &table) != napi_ok) break;
    napi_type_tag_object(env, table, &kTag);
    napi_set_named_property(env, exports, set->name, table);
  }
  return exports;
}
