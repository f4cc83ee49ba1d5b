// The functions of src/embedded/addon.ts. Each step runs on one of Node's threads, which Node waits for when it exits.
#include <memory>

#include "compiler.h"
#include "file_lock.h"
#include "rt/binding.h"

namespace rt::bridge {
namespace {

using Step = std::function<Outcome()>;

// The arguments of one call. Only rt's own TypeScript makes it, so a wrong one reads as zero or empty.
class Call {
 public:
  explicit Call(const Napi::CallbackInfo& info) : info_(info) {
    napi_get_instance_data(info.Env(), reinterpret_cast<void**>(&base_));
  }

  rt_base* base() const { return base_; }

  uint32_t Slot(size_t index) const {
    uint32_t slot = 0;
    napi_get_value_uint32(info_.Env(), info_[index], &slot);
    return slot;
  }

  std::string Text(size_t index) const {
    size_t length = 0;
    napi_get_value_string_utf8(info_.Env(), info_[index], nullptr, 0, &length);
    std::string text(length, '\0');
    napi_get_value_string_utf8(info_.Env(), info_[index], text.data(), length + 1, &length);
    return text;
  }

  template <typename T>
  Status Get(size_t index, uint32_t kind, const char* what, Ref<T>* ref) const {
    T* found = nullptr;
    RT_TRY(FromSlot(base_, Slot(index), kind, what, &found));
    *ref = Ref<T>::Share(found);
    return nullptr;
  }

  // Makes an empty object in the slot of the first argument, for the step to fill.
  template <typename T, typename... Arguments>
  Ref<T> Create(uint64_t native_size, Arguments&&... arguments) const {
    Ref<T> made = Make<T>(std::forward<Arguments>(arguments)...);
    ToSlot(base_, Slot(0), made, native_size);
    return made;
  }

 private:
  const Napi::CallbackInfo& info_;
  rt_base* base_ = nullptr;
};

// What the collector is told that a session or an invocation weighs. The compiler does not say.
constexpr uint64_t kEstimatedSize = 16 << 20;

Status PlanSession(const Call& call, Step* step) {
  *step = [session = call.Create<Session>(kEstimatedSize), library = call.Text(1), flags = call.Text(2)] {
    return OpenSession(*session, library, flags);
  };
  return nullptr;
}

Status PlanSource(const Call& call, Step* step) {
  Ref<Session> session;
  Ref<rt_bytes> text;
  RT_TRY(call.Get(1, Session::kKind, "compiler session", &session));
  RT_TRY(call.Get(2, RT_KIND_BYTES, "block of bytes", &text));
  *step = [source = call.Create<Source>(text->size, session, text), name = call.Text(3)] {
    return OpenSource(*source, name);
  };
  return nullptr;
}

Status PlanParse(const Call& call, Step* step) {
  Ref<Source> source;
  RT_TRY(call.Get(1, Source::kKind, "compiler source", &source));
  *step = [invocation = call.Create<Invocation>(kEstimatedSize, source)] { return Parse(*invocation); };
  return nullptr;
}

Status PlanCompile(const Call& call, Step* step) {
  Ref<Invocation> invocation;
  RT_TRY(call.Get(0, Invocation::kKind, "compiler invocation", &invocation));
  *step = [invocation, from = call.Text(1), to = call.Text(2)] { return Compile(*invocation, from, to); };
  return nullptr;
}

Status PlanWrite(const Call& call, Step* step) {
  Ref<Invocation> invocation;
  RT_TRY(call.Get(1, Invocation::kKind, "compiler invocation", &invocation));
  *step = [invocation, file = call.Create<MemoryFile>(0), as_text = call.Text(2) == "ir"] {
    return Write(*invocation, *file, as_text);
  };
  return nullptr;
}

struct Job {
  rt_base* base = nullptr;
  Step step;
  Outcome outcome;
  napi_deferred deferred = nullptr;
  napi_async_work work = nullptr;
};

// These use the C functions, which fail quietly in a worker that is being terminated.
napi_value ToString(napi_env env, const std::string& text) {
  napi_value value = nullptr;
  napi_create_string_utf8(env, text.data(), text.size(), &value);
  return value;
}

napi_value ToResult(napi_env env, const Outcome& outcome) {
  napi_value result = nullptr, succeeded = nullptr, diagnostics = nullptr;
  napi_create_object(env, &result);
  napi_get_boolean(env, outcome.succeeded, &succeeded);
  napi_create_array(env, &diagnostics);
  uint32_t index = 0;
  for (const std::string& message : outcome.diagnostics)
    napi_set_element(env, diagnostics, index++, ToString(env, message));
  napi_set_named_property(env, result, "succeeded", succeeded);
  napi_set_named_property(env, result, "text", ToString(env, outcome.text));
  napi_set_named_property(env, result, "diagnostics", diagnostics);
  return result;
}

void Execute(napi_env, void* data) {
  Job* job = static_cast<Job*>(data);
  job->outcome = RunExclusively(job->step);
  job->step = nullptr;
}

void Complete(napi_env env, napi_status, void* data) {
  const std::unique_ptr<Job> job(static_cast<Job*>(data));
  if (const Status& status = job->outcome.status) {
    auto error = static_cast<napi_value>(job->base->make_error(job->base, status.get()));
    if (error) napi_reject_deferred(env, job->deferred, error);
  } else if (napi_value result = ToResult(env, job->outcome)) {
    napi_resolve_deferred(env, job->deferred, result);
  }
  napi_delete_async_work(env, job->work);
}

template <Status (*Plan)(const Call&, Step*)>
Napi::Value Start(const Napi::CallbackInfo& info) {
  const napi_env env = info.Env();
  const Call call(info);
  auto job = std::make_unique<Job>();
  job->base = call.base();
  if (Status failure = Plan(call, &job->step)) {
    Throw(env, call.base(), failure);
    return {};
  }
  napi_value promise = nullptr;
  const napi_value name = ToString(env, "rt:compiler");
  if (napi_create_promise(env, &job->deferred, &promise) != napi_ok ||
      napi_create_async_work(env, nullptr, name, Execute, Complete, job.get(), &job->work) != napi_ok) {
    return {};
  }
  napi_queue_async_work(env, job.release()->work);
  return {env, promise};
}

Napi::Value Measure(const Napi::CallbackInfo& info) {
  const Call call(info);
  Ref<rt_bytes> bytes;
  if (Status failure = call.Get(0, RT_KIND_BYTES, "compiler output", &bytes)) {
    Throw(info.Env(), call.base(), failure);
    return {};
  }
  ToSlot(call.base(), call.Slot(0), bytes, bytes->size);
  return Napi::Number::New(info.Env(), static_cast<double>(bytes->size));
}

Napi::Value Lock(const Napi::CallbackInfo& info) {
  const int error = TryLockByte(info[0].As<Napi::Number>(), info[1].As<Napi::Number>(), info[2].As<Napi::Boolean>());
  return Napi::Number::New(info.Env(), error);
}

void Initialize(const Napi::CallbackInfo& info) {
  napi_set_instance_data(info.Env(), AttachBase(info[0], "@rt/compiler-bridge"), nullptr, nullptr);
}

Napi::Object Register(Napi::Env env, Napi::Object exports) {
  const auto add = [&](const char* name, auto function) {
    napi_set_named_property(env, exports, name, Napi::Function::New(env, function));
  };
  add("initialize", Initialize);
  add("createSession", Start<PlanSession>);
  add("createSource", Start<PlanSource>);
  add("parse", Start<PlanParse>);
  add("compile", Start<PlanCompile>);
  add("write", Start<PlanWrite>);
  add("measure", Measure);
  add("tryLockByte", Lock);
  return exports;
}

}  // namespace

NODE_API_MODULE(rt_compiler_bridge, Register)

}  // namespace rt::bridge
