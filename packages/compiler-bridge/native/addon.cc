// The functions of src/embedded/addon.ts. Each step runs on one of Node's threads, which Node waits for when it exits.
#include "compiler.h"
#include "file_lock.h"
#include "nvrtc.h"
#include "rt/off_loop.h"

namespace rt::bridge {
namespace {

using Step = std::function<Outcome()>;

template <typename T>
Status Get(const Call& call, size_t index, uint32_t kind, const char* what, Ref<T>* ref) {
  T* found = nullptr;
  RT_TRY(FromSlot(call.base, call.Number(index), kind, what, &found));
  *ref = Ref<T>::Share(found);
  return nullptr;
}

// Makes an empty object in the slot of the first argument, for the step to fill.
template <typename T, typename... Arguments>
Ref<T> Create(const Call& call, uint64_t native_size, Arguments&&... arguments) {
  Ref<T> made = Make<T>(std::forward<Arguments>(arguments)...);
  ToSlot(call.base, call.Number(0), made, native_size);
  return made;
}

// What the collector is told that a session or an invocation weighs. The compiler does not say.
constexpr uint64_t kEstimatedSize = 16 << 20;

Status PlanSession(const Call& call, Step* step) {
  *step = [session = Create<Session>(call, kEstimatedSize), library = call.Text(1), flags = call.Text(2)] {
    return OpenSession(*session, library, flags);
  };
  return nullptr;
}

Status PlanSource(const Call& call, Step* step) {
  Ref<Session> session;
  Ref<rt_bytes> text;
  RT_TRY(Get(call, 1, Session::kKind, "compiler session", &session));
  RT_TRY(Get(call, 2, RT_KIND_BYTES, "block of bytes", &text));
  *step = [source = Create<Source>(call, text->size, session, text), name = call.Text(3)] {
    return OpenSource(*source, name);
  };
  return nullptr;
}

Status PlanParse(const Call& call, Step* step) {
  Ref<Source> source;
  RT_TRY(Get(call, 1, Source::kKind, "compiler source", &source));
  *step = [invocation = Create<Invocation>(call, kEstimatedSize, source)] { return Parse(*invocation); };
  return nullptr;
}

Status PlanCompile(const Call& call, Step* step) {
  Ref<Invocation> invocation;
  RT_TRY(Get(call, 0, Invocation::kKind, "compiler invocation", &invocation));
  *step = [invocation, from = call.Text(1), to = call.Text(2)] { return Compile(*invocation, from, to); };
  return nullptr;
}

Status PlanWrite(const Call& call, Step* step) {
  Ref<Invocation> invocation;
  RT_TRY(Get(call, 1, Invocation::kKind, "compiler invocation", &invocation));
  *step = [invocation, file = Create<MemoryFile>(call, 0), as_text = call.Text(2) == "ir"] {
    return Write(*invocation, *file, as_text);
  };
  return nullptr;
}

napi_value ToResult(const Values& values, const Outcome& outcome) {
  std::vector<napi_value> diagnostics;
  for (const std::string& message : outcome.diagnostics) diagnostics.push_back(values.MakeText(message));
  napi_value result = nullptr, succeeded = nullptr;
  napi_create_object(values.env, &result);
  napi_get_boolean(values.env, outcome.succeeded, &succeeded);
  napi_set_named_property(values.env, result, "succeeded", succeeded);
  napi_set_named_property(values.env, result, "text", values.MakeText(outcome.text));
  napi_set_named_property(values.env, result, "diagnostics", values.MakeArray(diagnostics));
  return result;
}

template <Status (*kPlan)(const Call&, Step*)>
Status Start(Call& call) {
  Step step;
  RT_TRY(kPlan(call, &step));
  return RunOffLoop<Outcome, ToResult>(call, "rt:compiler", [step = std::move(step)](Outcome& outcome) mutable {
    outcome = RunExclusively(step);
    // Freeing the compiler's objects takes long, so it happens on this thread too.
    step = nullptr;
    return outcome.status;
  });
}

napi_value ToText(const Values& values, const std::string& text) { return values.MakeText(text); }

Status StartCuda(Call& call) {
  const CudaJob job = {call.Texts(0), call.Text(1), call.Texts(2)};
  return RunOffLoop<std::string, ToText>(call, "rt:nvrtc", [job](std::string& ptx) { return CompileCuda(job, &ptx); });
}

Status Measure(Call& call) {
  Ref<rt_bytes> bytes;
  RT_TRY(Get(call, 0, RT_KIND_BYTES, "compiler output", &bytes));
  ToSlot(call.base, call.Number(0), bytes, bytes->size);
  call.result = call.MakeNumber(bytes->size);
  return nullptr;
}

Status Lock(Call& call) {
  call.result = call.MakeNumber(TryLockByte(call.Integer(0), call.Double(1), call.Flag(2)));
  return nullptr;
}

void Export(napi_env env, napi_value exports, rt_base* base) {
  Define<Start<PlanSession>>(env, exports, base, "createSession");
  Define<Start<PlanSource>>(env, exports, base, "createSource");
  Define<Start<PlanParse>>(env, exports, base, "parse");
  Define<Start<PlanCompile>>(env, exports, base, "compile");
  Define<Start<PlanWrite>>(env, exports, base, "write");
  Define<StartCuda>(env, exports, base, "compileCuda");
  Define<Measure>(env, exports, base, "measure");
  Define<Lock>(env, exports, base, "tryLockByte");
}

}  // namespace
}  // namespace rt::bridge

NAPI_MODULE_INIT() { return rt::DefineInitialize<rt::bridge::Export>(env, exports, "@rt/compiler-bridge"); }
