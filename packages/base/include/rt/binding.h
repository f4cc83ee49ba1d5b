// What the Node-API side of every addon needs: the base table, slots, and statuses as exceptions.
#pragma once

#include <napi.h>

#include "rt/object.h"

namespace rt {

inline constexpr napi_type_tag kBaseTableTag = {0x72742f6261736521, 0x9c1f5d0e7a34b862};

// Reads `baseTable` of @rt/base/internal. Returns null, with an exception pending, where it is not one that fits.
inline rt_base* AttachBase(const Napi::Value& table, const char* package) {
  char message[256];
  if (!table.IsExternal() || !table.As<Napi::External<rt_base>>().CheckTypeTag(&kBaseTableTag)) {
    snprintf(message, sizeof message, "%s expected the native table of @rt/base", package);
    napi_throw_error(table.Env(), "INVALID_ARGUMENT", message);
    return nullptr;
  }
  rt_base* base = table.As<Napi::External<rt_base>>().Data();
  if (base->abi != RT_BASE_ABI) {
    snprintf(
        message, sizeof message,
        "%s was built for native interface %d of @rt/base, but the installed @rt/base has %u; update the older one",
        package, RT_BASE_ABI, base->abi);
    napi_throw_error(table.Env(), "INCOMPATIBLE", message);
    return nullptr;
  }
  if (base->size < sizeof(rt_base) || base->process_size < sizeof(rt_process)) {
    snprintf(message, sizeof message, "%s was built for a newer @rt/base than the installed one; update that", package);
    napi_throw_error(table.Env(), "INCOMPATIBLE", message);
    return nullptr;
  }
  __atomic_store_n(&process_table, base->process, __ATOMIC_RELEASE);
  return base;
}

// Throws a failure as an RtError. Unlike Napi::Error, this does not abort in a worker that is being terminated.
inline void Throw(napi_env env, rt_base* base, const Status& status) {
  if (auto error = static_cast<napi_value>(base->make_error(base, status.get()))) napi_throw(env, error);
}

// Borrows what a slot holds, where that is of the given kind.
template <typename T>
Status FromSlot(rt_base* base, uint32_t slot, uint32_t kind, const char* what, T** found) {
  rt_object* object = base->slot_get(base, slot);
  if (!object || object->kind != kind) return Fail(RT_FAILED_PRECONDITION, "expected a live %s in slot %u", what, slot);
  *found = reinterpret_cast<T*>(object);
  return nullptr;
}

template <typename T>
void ToSlot(rt_base* base, uint32_t slot, Ref<T> object, uint64_t native_size = 0) {
  base->slot_set(base, slot, &object.Leak()->object, native_size);
}

}  // namespace rt
