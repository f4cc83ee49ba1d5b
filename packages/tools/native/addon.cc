#include "crash_reporter.h"
#include "rt/binding.h"

namespace rt::tools {
namespace {

void Install(const Napi::CallbackInfo& info) {
  if (const rt_base* base = AttachBase(info[0], "@rt/tools")) InstallCrashReporter(base->process);
}

void Describe(const Napi::CallbackInfo& info) {
  char text[kMaxActivityBytes];
  if (napi_get_value_string_utf8(info.Env(), info[0], text, sizeof text, nullptr) == napi_ok) SetActivity(text);
}

Napi::Object Initialize(Napi::Env env, Napi::Object exports) {
  napi_set_named_property(env, exports, "install", Napi::Function::New<Install>(env));
  napi_set_named_property(env, exports, "setActivity", Napi::Function::New<Describe>(env));
  return exports;
}

}  // namespace

NODE_API_MODULE(rt_tools, Initialize)

}  // namespace rt::tools
