#include "crash_reporter.h"
#include "rt/call.h"

namespace rt::tools {
namespace {

Status ReportCrashesWhile(Call& call) {
  SetActivity(call.Text(0).substr(0, kMaxActivityBytes - 1).c_str());
  InstallCrashReporter(call.base->process);
  return nullptr;
}

void Export(napi_env env, napi_value exports, rt_base* base) {
  Define<ReportCrashesWhile>(env, exports, base, "reportCrashesWhile");
}

}  // namespace
}  // namespace rt::tools

NAPI_MODULE_INIT() { return rt::DefineInitialize<rt::tools::Export>(env, exports, "@rt/tools"); }
