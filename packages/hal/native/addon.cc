// Sets the addon up in a Node environment, and takes it down with it.
#include "environment.h"

namespace rt::hal {
namespace {

// The most numbers that a function answers with.
constexpr size_t kMinBlockWords = 8;

struct BoundFunction {
  Environment* environment;
  Status (*body)(BlockCall&);
};

struct Instance {
  Environment environment;
  std::deque<BoundFunction> functions;
};

napi_value Dispatch(napi_env env, napi_callback_info info) {
  size_t count = 1;
  napi_value argument = nullptr;
  void* data = nullptr;
  napi_get_cb_info(env, info, &count, &argument, nullptr, &data);
  auto [environment, body] = *static_cast<BoundFunction*>(data);
  if (environment->block.empty()) {
    napi_throw_error(env, "FAILED_PRECONDITION", "the addon of @rt/hal is not initialized");
    return nullptr;
  }
  BlockCall call{env, *environment, BlockReader(environment->base, environment->block), argument};
  if (Status status = body(call)) Throw(env, environment->base, status);
  return call.result;
}

void DeliverProgress(napi_env env, napi_value listener, void* context, void*) {
  if (!env) return;
  static_cast<Environment*>(context)->scheduler->AcknowledgeNotification();
  napi_value receiver = nullptr;
  napi_get_undefined(env, &receiver);
  napi_call_function(env, receiver, listener, 0, nullptr, nullptr);
}

// After this no thread touches the event loop.
void Shutdown(void* argument) {
  auto* environment = static_cast<Environment*>(argument);
  environment->scheduler->Shutdown();
  environment->on_progress = nullptr;
}

Napi::Value Initialize(const Napi::CallbackInfo& info) {
  auto* environment = static_cast<Environment*>(info.Data());
  if (environment->base) return {};
  rt_base* base = AttachBase(info[0], "@rt/hal");
  if (!base) return {};
  napi_env env = info.Env();
  napi_value name = nullptr;
  napi_create_string_utf8(env, "rt:progress", NAPI_AUTO_LENGTH, &name);
  napi_threadsafe_function on_progress = nullptr;
  if (napi_create_threadsafe_function(env, info[1], nullptr, name, 0, 1, nullptr, nullptr, environment, DeliverProgress,
                                      &on_progress) != napi_ok) {
    napi_throw_error(env, "INTERNAL", "@rt/hal could not reach the event loop");
    return {};
  }
  napi_unref_threadsafe_function(env, on_progress);
  environment->base = base;
  environment->on_progress = on_progress;
  environment->scheduler = std::make_shared<Scheduler>(
      [on_progress] { napi_call_threadsafe_function(on_progress, nullptr, napi_tsfn_nonblocking); });
  // Hooks run last first, so this one comes before that which frees the function.
  napi_add_env_cleanup_hook(env, Shutdown, environment);
  return {};
}

Napi::Value SetBlock(const Napi::CallbackInfo& info) {
  auto* environment = static_cast<Environment*>(info.Data());
  napi_env env = info.Env();
  napi_typedarray_type type;
  size_t length = 0;
  void* data = nullptr;
  napi_ref owner = nullptr;
  if (!environment->base ||
      napi_get_typedarray_info(env, info[0], &type, &length, &data, nullptr, nullptr) != napi_ok ||
      type != napi_float64_array || length < kMinBlockWords ||
      napi_create_reference(env, info[0], 1, &owner) != napi_ok) {
    napi_throw_error(env, "INVALID_ARGUMENT", "expected a Float64Array, after initialize()");
    return {};
  }
  if (environment->block_owner) napi_delete_reference(env, environment->block_owner);
  environment->block_owner = owner;
  environment->block = {static_cast<double*>(data), length};
  return {};
}

template <Napi::Value (*kBody)(const Napi::CallbackInfo&)>
napi_value WithInfo(napi_env env, napi_callback_info info) {
  return kBody(Napi::CallbackInfo(env, info));
}

napi_value Init(napi_env env, napi_value exports) {
  auto* instance = new Instance();
  napi_set_instance_data(
      env, instance, [](napi_env, void* data, void*) { delete static_cast<Instance*>(data); }, nullptr);
  auto define = [&](const char* name, napi_callback callback, void* data) {
    napi_value function = nullptr;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, callback, data, &function);
    napi_set_named_property(env, exports, name, function);
  };
  define("initialize", WithInfo<Initialize>, &instance->environment);
  define("setBlock", WithInfo<SetBlock>, &instance->environment);
  for (std::span<const Function> functions : {MemoryFunctions(), QueueFunctions()}) {
    for (auto [name, body] : functions) {
      define(name, Dispatch, &instance->functions.emplace_back(BoundFunction{&instance->environment, body}));
    }
  }
  return exports;
}

}  // namespace
}  // namespace rt::hal

NAPI_MODULE_INIT() { return rt::hal::Init(env, exports); }
