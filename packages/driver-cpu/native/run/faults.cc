#include "run/faults.h"

#include <signal.h>

#include <cstdio>
#include <cstring>
#include <string>

#include "platform/processor.h"

namespace rt::cpu {
namespace {

std::string PresentFeatures() {
  std::string names;
  for (const Feature& feature : ProcessorFeatures()) {
    if (feature.is_present) names.append(names.empty() ? "" : ", ").append(feature.name);
  }
  return names.empty() ? "only the baseline" : names;
}

Status Trapped(const char* kernel) {
  return Fail(RT_ABORTED, "kernel %s stopped at a trap: a check in it failed, or it reached code marked unreachable",
              kernel);
}

Status IllegalInstruction(const char* kernel, const void* address) {
  uint8_t instruction[4] = {};
  // The bytes may end at a page that cannot be read.
  CallGuarded(kernel, [&] { memcpy(instruction, address, sizeof instruction); });
  if (IsTrapInstruction(instruction)) return Trapped(kernel);
  const char* family = FeatureFamilyOf(instruction);
  return Fail(RT_INCOMPATIBLE,
              "kernel %s ran an illegal instruction%s%s, so the module was probably built for CPU features that this "
              "machine lacks; this %s CPU has %s; compile the module again on this machine with "
              "--iree-llvmcpu-target-cpu=host, or for any machine with --iree-llvmcpu-target-cpu=generic",
              kernel, family ? " of " : "", family ? family : "", kArchitecture, PresentFeatures().c_str());
}

Status OutsideBuffers(const char* kernel, const void* address) {
  char place[64] = "an impossible or misaligned address";
  if (address != RT_UNKNOWN_ADDRESS) snprintf(place, sizeof place, "address 0x%zx", reinterpret_cast<size_t>(address));
  return Fail(RT_OUT_OF_RANGE,
              "kernel %s touched memory outside its buffers, at %s; an index in its inputs, such as a token id, is "
              "probably out of range, or it wrote to a constant",
              kernel, place);
}

}  // namespace

Status KernelFault(const char* kernel, const rt_fault& fault) {
  if (fault.is_stack_overflow) {
    return Fail(RT_RESOURCE_EXHAUSTED,
                "kernel %s overflowed its stack; compile the module with a lower --iree-llvmcpu-stack-allocation-limit",
                kernel);
  }
  switch (fault.signal) {
    case SIGILL:
      return IllegalInstruction(kernel, fault.instruction);
    case SIGTRAP:
      return Trapped(kernel);
    case SIGFPE:
      return Fail(RT_INVALID_ARGUMENT, "kernel %s divided an integer by zero, or the most negative one by -1", kernel);
    default:
      return OutsideBuffers(kernel, fault.address);
  }
}

Status NoStackForKernels() { return Fail(RT_RESOURCE_EXHAUSTED, "out of memory for the stack that kernels run on"); }

Status CallGuarded(const char* what, void (*work)(void*), void* argument) {
  rt_fault fault;
  const FloatControl control = ReadFloatControl();
  const int result = Process().run_guarded(work, argument, &fault);
  WriteFloatControl(control);
  if (result == 0) return nullptr;
  if (result < 0) return NoStackForKernels();
  return Fail(RT_INVALID_ARGUMENT, "%s is damaged, or was built for another CPU: its own code stopped with \"%s\"",
              what, strsignal(fault.signal));
}

}  // namespace rt::cpu
