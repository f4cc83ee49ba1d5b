// Imports that are written in JavaScript. A Node worker thread runs them, while the kernel's thread waits.
#pragma once

#include <node_api.h>

#include "rt/base.h"

namespace rt::cpu {

void RegisterScriptPlugins(napi_env env, napi_value exports, rt_base* base);

}  // namespace rt::cpu
