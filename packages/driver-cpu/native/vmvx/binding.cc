// The side of a pool that loads executables and starts workers.
#include "binding.h"

#include <cstdlib>
#include <cstring>
#include <map>

#include "executable.h"

namespace rt::vmvx {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<uint32_t, std::shared_ptr<Pool>> pools;
  uint32_t last_id = 0;
};

// Never destroyed, since workers may still run while the process exits.
Registry& Pools() {
  static Registry* const registry = new Registry;
  return *registry;
}

// Workers let go of an image some time after its executable has gone, so it is kept out of the memory statistics.
Status CopyImage(std::span<const uint8_t> bytes, Ref<rt_bytes>* image) {
  constexpr size_t kAlignment = 64;
  auto* data = static_cast<uint8_t*>(aligned_alloc(kAlignment, (bytes.size() / kAlignment + 1) * kAlignment));
  if (!data) return Fail(RT_RESOURCE_EXHAUSTED, "no memory for a vmvx executable of %zu bytes", bytes.size());
  std::ranges::copy(bytes, data);
  const auto destroy = [](rt_object* object) {
    auto* self = reinterpret_cast<rt_bytes*>(object);
    free(self->data);
    delete self;
  };
  auto* copy = new rt_bytes{};
  copy->object = {1, RT_KIND_BYTES, destroy};
  copy->data = data;
  copy->size = bytes.size();
  *image = Ref<rt_bytes>::Adopt(copy);
  return nullptr;
}

class Executable : public cpu::Executable {
 public:
  // Each of `names` ends with a null character.
  Executable(rt_device* owner, std::shared_ptr<Pool> pool, Program program, std::string names)
      : cpu::Executable(owner), pool_(std::move(pool)), program_(std::move(program)), names_(std::move(names)) {
    program_.id = pool_->AddProgram();
    // The VM checks each use of a constant or a binding, so no kernel demands any.
    for (size_t at = 0; at < names_.size(); at += strlen(&names_[at]) + 1) kernels_.push_back({&names_[at], 0, 0});
    exports = kernels_.data();
    export_count = static_cast<uint32_t>(kernels_.size());
    run_dispatch = RunDispatch;
  }

  ~Executable() { pool_->RemoveProgram(program_.id); }

 private:
  static Status RunDispatch(cpu::Executable* executable, const rt_run* run, const rt_command* command,
                            const rt_binding* bindings, uint32_t binding_count, const uint32_t count[3],
                            uint32_t max_threads) {
    const auto& self = *static_cast<Executable*>(executable);
    const auto& dispatch = command->dispatch;
    Job job = {
        .program = &self.program_,
        .ordinal = dispatch.ordinal,
        .workgroup_count = std::span<const uint32_t, 3>(count, 3),
        .constants = {dispatch.constants, dispatch.constant_count},
        .bindings = {bindings, binding_count},
        .max_workers = std::max(max_threads, 1u),
    };
    const Status failure = self.pool_->Run(job, *run);
    if (!failure) return nullptr;
    return Fail(failure->code, "%s; in the vmvx kernel %s", failure->message, self.exports[dispatch.ordinal].name);
  }

  std::shared_ptr<Pool> pool_;
  Program program_;
  std::string names_;
  std::vector<rt_export> kernels_;
};

Status CreatePool(Call& call) {
  Registry& registry = Pools();
  std::unique_lock lock(registry.mutex);
  const uint32_t id = ++registry.last_id;
  registry.pools[id] = std::make_shared<Pool>();
  lock.unlock();
  const auto forget = [](void* data) {
    std::lock_guard lock(Pools().mutex);
    const auto entry = Pools().pools.extract(static_cast<uint32_t>(reinterpret_cast<uintptr_t>(data)));
    entry.mapped()->AbandonStart("the thread that loaded them has ended");
  };
  napi_add_env_cleanup_hook(call.env, forget, reinterpret_cast<void*>(uintptr_t{id}));
  napi_create_uint32(call.env, id, &call.result);
  return nullptr;
}

Status ExpectWorker(Call& call) {
  std::shared_ptr<Pool> pool;
  RT_TRY(FindPool(call.Number(0), &pool));
  pool->ExpectMember();
  return nullptr;
}

Status AbandonStart(Call& call) {
  std::shared_ptr<Pool> pool;
  RT_TRY(FindPool(call.Number(0), &pool));
  pool->AbandonStart(call.Text(1));
  return nullptr;
}

Status LoadExecutable(Call& call) {
  Ref<cpu::Device> device;
  std::shared_ptr<Pool> pool;
  std::span<const uint8_t> bytes;
  std::span<const uint32_t> constants;
  RT_TRY(DeviceArgument(call, 1, &device));
  RT_TRY(FindPool(call.Number(2), &pool));
  RT_TRY(call.Array(3, napi_uint8_array, &bytes));
  RT_TRY(call.Array(4, napi_uint32_array, &constants));
  Program program;
  program.constants.assign(constants.begin(), constants.end());
  RT_TRY(CopyImage(bytes, &program.image));
  ToSlot(call.base, call.Number(0), Make<Executable>(device.get(), pool, std::move(program), call.Text(5)),
         bytes.size());
  return nullptr;
}

}  // namespace

Status FindPool(uint32_t id, std::shared_ptr<Pool>* pool) {
  std::lock_guard lock(Pools().mutex);
  const auto found = Pools().pools.find(id);
  if (found == Pools().pools.end()) return Fail(RT_FAILED_PRECONDITION, "there is no vmvx pool %u", id);
  *pool = found->second;
  return nullptr;
}

void Register(napi_env env, napi_value exports, rt_base* base) {
  Define<CreatePool>(env, exports, base, "createPool");
  Define<ExpectWorker>(env, exports, base, "expectWorker");
  Define<AbandonStart>(env, exports, base, "abandonStart");
  Define<LoadExecutable>(env, exports, base, "loadVmvx");
  RegisterWorkerFunctions(env, exports, base);
  RegisterViewFunctions(env, exports, base);
}

}  // namespace rt::vmvx
