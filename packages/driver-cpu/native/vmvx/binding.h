// The functions of `VmvxAddon`.
#pragma once

#include <memory>

#include "call.h"
#include "pool.h"

namespace rt::vmvx {

using cpu::DeviceArgument;

void Register(napi_env env, napi_value exports, rt_base* base);

void RegisterWorkerFunctions(napi_env env, napi_value exports, rt_base* base);
void RegisterViewFunctions(napi_env env, napi_value exports, rt_base* base);

// Pools are known by number in all threads, until the Node environment that made them ends.
Status FindPool(uint32_t id, std::shared_ptr<Pool>* pool);

// The most that a typed array can hold in Node 20.
inline constexpr uint64_t kLongestView = uint64_t{1} << 32;

}  // namespace rt::vmvx
