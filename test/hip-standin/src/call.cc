#include "call.h"

#include <map>

#include "settings.h"

namespace standin {
namespace {

auto& passages = *new std::map<std::string, uint64_t>;

[[gnu::destructor]] void LogExit() {
  std::lock_guard guard(state_lock);
  std::vector<std::string> calls;
  for (const auto& [site, count] : passages) calls.push_back(Format("\"%s\":%lu", site.c_str(), count));
  Log("exit", Format("\"live\":%s,\"currentDevice\":%d,\"calls\":{%s}", DescribeLive().c_str(), current_device,
                     Join(calls).c_str()));
}

}  // namespace

hipError_t InjectedFault(const char* site) {
  const uint64_t passage = ++passages[site];
  for (const Fault& fault : GetSettings().faults) {
    const bool is_due = fault.repeats ? passage >= fault.occurrence : passage == fault.occurrence;
    if (!is_due || fault.site != site) continue;
    Log("fault", Format("\"site\":\"%s\",\"error\":%d", site, fault.error));
    return fault.error;
  }
  return hipSuccess;
}

hipError_t RunCall(const char* name, void (*body)(const void*), const void* closure) {
  std::lock_guard guard(state_lock);
  try {
    if (const hipError_t error = InjectedFault(name)) Refuse(error);
    if (GetSettings().device_count == 0) Refuse(hipErrorNoDevice);
    body(closure);
    return hipSuccess;
  } catch (const Refusal& refusal) {
    if (!refusal.violation.empty()) LogViolation(name + (": " + refusal.violation));
    if (refusal.error != hipErrorNotReady) last_error = refusal.error;
    return refusal.error;
  }
}

}  // namespace standin
