#include "imports/script_plugin.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>

#include "call.h"
#include "imports/kernel_call.h"

namespace rt::cpu {
namespace {

// One call of an import. It lives on the stack of the thread that waits for it.
struct Request {
  uint32_t function;
  uint8_t* parameters;
  KernelCall& caller;
  bool is_answered = false;
  bool has_failed = true;
};

// The request that this worker thread is running, and the views that it has made for it.
struct Serving {
  const Request* request = nullptr;
  std::vector<napi_ref> views;
};
thread_local Serving serving;

// The link between a device and the worker, either of which may end first.
class Server {
 public:
  explicit Server(std::vector<std::string> names) : names(std::move(names)) {}

  static Status Start(napi_env env, napi_value answer, const std::shared_ptr<Server>& server) {
    const napi_finalize finalize = [](napi_env, void* owner, void*) {
      const std::unique_ptr<std::shared_ptr<Server>> server(static_cast<std::shared_ptr<Server>*>(owner));
      (*server)->Close();
    };
    const napi_threadsafe_function_call_js serve = [](napi_env env, napi_value answer, void* self, void* request) {
      // With no environment, the server has closed and the request is gone.
      if (env) static_cast<Server*>(self)->Serve(env, answer, *static_cast<Request*>(request));
    };
    auto owner = std::make_unique<std::shared_ptr<Server>>(server);
    napi_value name;
    if (napi_create_string_utf8(env, "rt kernel imports", NAPI_AUTO_LENGTH, &name) != napi_ok ||
        napi_create_threadsafe_function(env, answer, nullptr, name, 0, 1, owner.get(), finalize, server.get(), serve,
                                        &server->function_) != napi_ok) {
      return Fail(RT_UNAVAILABLE, "Node cannot take calls from other threads");
    }
    (void)owner.release();
    return nullptr;
  }

  int Invoke(uint32_t function, void* parameters) {
    kernel_call.failure.clear();
    Request request = {function, static_cast<uint8_t*>(parameters), kernel_call};
    std::unique_lock lock(mutex_);
    if (function_ && napi_call_threadsafe_function(function_, &request, napi_tsfn_nonblocking) != napi_ok) {
      function_ = nullptr;
    } else if (function_) {
      changed_.wait(lock, [&] { return request.is_answered || is_closed_; });
    }
    if (!request.has_failed) return 0;
    const std::string& reason = request.caller.failure;
    request.caller.failure = names[function] + (reason.empty() ? " lost its thread" : " threw: " + reason);
    return 1;
  }

  // Lets the worker end.
  void Stop() {
    std::lock_guard lock(mutex_);
    if (function_) napi_release_threadsafe_function(std::exchange(function_, nullptr), napi_tsfn_release);
  }

  const std::vector<std::string> names;

 private:
  void Serve(napi_env env, napi_value answer, Request& request) {
    serving.request = &request;
    napi_value receiver = nullptr, arguments[2] = {}, result = nullptr;
    napi_get_undefined(env, &receiver);
    napi_create_uint32(env, request.function, &arguments[0]);
    napi_create_double(env, reinterpret_cast<uintptr_t>(request.parameters), &arguments[1]);
    const bool has_returned = napi_call_function(env, receiver, answer, 2, arguments, &result) == napi_ok;
    char reason[1024] = "";
    const bool has_reason = napi_get_value_string_utf8(env, result, reason, sizeof reason, nullptr) == napi_ok;
    DetachViews(env);

    std::lock_guard lock(mutex_);
    request.caller.failure = reason;
    request.has_failed = !has_returned || has_reason;
    request.is_answered = true;
    changed_.notify_all();
  }

  static void DetachViews(napi_env env) {
    serving.request = nullptr;
    for (const napi_ref view : std::exchange(serving.views, {})) {
      napi_value buffer;
      if (napi_get_reference_value(env, view, &buffer) == napi_ok) napi_detach_arraybuffer(env, buffer);
      napi_delete_reference(env, view);
    }
  }

  void Close() {
    std::lock_guard lock(mutex_);
    function_ = nullptr;
    is_closed_ = true;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  napi_threadsafe_function function_ = nullptr;
  bool is_closed_ = false;
};

class ScriptPlugin : public Plugin {
 public:
  explicit ScriptPlugin(std::shared_ptr<Server> server) : server_(std::move(server)) {
    for (uint32_t i = 0; i < server_->names.size(); i++) targets_.push_back({server_.get(), i});
  }
  ~ScriptPlugin() override { server_->Stop(); }

  Status Resolve(std::span<const char* const> names, abi::Import* functions, void** contexts) override {
    for (size_t i = 0; i < names.size(); i++) {
      const auto found = std::ranges::find(server_->names, names[i] + (names[i][0] == '?'));
      if (functions[i] || found == server_->names.end()) continue;
      contexts[i] = &targets_[found - server_->names.begin()];
      functions[i] = [](void* parameters, void* context, void*) {
        const Target& target = *static_cast<Target*>(context);
        return target.server->Invoke(target.function, parameters);
      };
    }
    return nullptr;
  }

 private:
  struct Target {
    Server* server;
    uint32_t function;
  };

  const std::shared_ptr<Server> server_;
  std::vector<Target> targets_;
};

// Servers on their way from a worker to the thread that started it.
struct Handover {
  std::mutex mutex;
  std::map<uint32_t, std::shared_ptr<Server>> servers;
  uint32_t last_id = 0;
};

Handover& TheHandover() {
  static Handover& handover = *new Handover;
  return handover;
}

Status ServeImports(Call& call) {
  const std::string list = call.Text(0);
  std::vector<std::string> names;
  for (size_t start = 0; start < list.size(); start += names.back().size() + 1) names.emplace_back(&list[start]);
  const auto server = std::make_shared<Server>(std::move(names));
  RT_TRY(Server::Start(call.env, call.Value(1), server));
  Handover& handover = TheHandover();
  std::unique_lock lock(handover.mutex);
  const uint32_t id = ++handover.last_id;
  handover.servers[id] = server;
  lock.unlock();
  napi_create_uint32(call.env, id, &call.result);
  return nullptr;
}

Status AddScriptPlugin(Call& call) {
  Ref<Device> device;
  RT_TRY(DeviceArgument(call, 0, &device));
  Handover& handover = TheHandover();
  std::lock_guard lock(handover.mutex);
  const auto found = handover.servers.extract(call.Number(1));
  if (!found) return Fail(RT_NOT_FOUND, "no worker serves imports under that number");
  device->plugins.push_back(std::make_unique<ScriptPlugin>(found.mapped()));
  return nullptr;
}

// How far the kernel's memory goes on from `address`, or -1 where that is none of it.
int64_t BytesFrom(const Request& request, const uint8_t* address) {
  if (address >= request.parameters && address <= request.caller.stack_end) return request.caller.stack_end - address;
  // A kernel may have placed its temporaries after the parameters, and so below them.
  const auto* stack_start = reinterpret_cast<const uint8_t*>(&request + 1);
  if (address >= stack_start && address < request.parameters) return request.parameters - address;
  const abi::DispatchState& dispatch = *request.caller.dispatch;
  int64_t most = -1;
  for (uint32_t i = 0; i < dispatch.binding_count; i++) {
    const uint64_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(dispatch.bindings[i]);
    if (offset <= dispatch.binding_lengths[i]) most = std::max<int64_t>(most, dispatch.binding_lengths[i] - offset);
  }
  return most;
}

Status ViewKernelMemory(Call& call) {
  constexpr int64_t kLargestView = int64_t{1} << 32;
  if (!serving.request) return Fail(RT_FAILED_PRECONDITION, "no kernel is waiting for an import on this thread");
  int64_t number = 0;
  napi_get_value_int64(call.env, call.Value(0), &number);
  auto* address = reinterpret_cast<uint8_t*>(number);
  const int64_t length = std::min(BytesFrom(*serving.request, address), kLargestView);
  if (length < 0) return Fail(RT_OUT_OF_RANGE, "an array argument lies in none of the kernel's buffers");
  napi_ref view;
  if (napi_create_external_arraybuffer(call.env, address, length, nullptr, nullptr, &call.result) != napi_ok ||
      napi_create_reference(call.env, call.result, 1, &view) != napi_ok) {
    return Fail(RT_UNAVAILABLE, "Node made no view of the kernel's memory");
  }
  serving.views.push_back(view);
  return nullptr;
}

}  // namespace

void RegisterScriptPlugins(napi_env env, napi_value exports, rt_base* base) {
  Define<ServeImports>(env, exports, base, "serveImports");
  Define<AddScriptPlugin>(env, exports, base, "addScriptPlugin");
  Define<ViewKernelMemory>(env, exports, base, "viewKernelMemory");
}

}  // namespace rt::cpu
