#include <signal.h>

#include <cerrno>
#include <mutex>

#include "platform/guard.h"
#include "platform/signals.h"
#include "platform/watched_range.h"
#include "rt/base.h"

namespace rt {
namespace {

// Compiled code traps with SIGILL on x86-64, and with SIGTRAP on arm64.
constexpr int kFaultSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};

struct sigaction earlier_actions[NSIG];

// As opposed to one that `kill` or `raise` sent.
bool IsFromProcessor(const siginfo_t* info) { return info->si_code > 0; }

void PassOn(int number, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_actions[number];
  if (earlier.sa_handler == SIG_IGN && !IsFromProcessor(info)) return;
  if (earlier.sa_handler == SIG_IGN || earlier.sa_handler == SIG_DFL) {
    // The signal is blocked, so it ends the process once the handlers have returned, at the place of the fault.
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  if (earlier.sa_flags & SA_RESETHAND) signal(number, SIG_DFL);
  pthread_sigmask(SIG_BLOCK, &earlier.sa_mask, nullptr);
  if (earlier.sa_flags & SA_SIGINFO) {
    earlier.sa_sigaction(number, info, context);
  } else {
    earlier.sa_handler(number);
  }
}

bool Recover(int number, siginfo_t* info, void* context) {
  if (!IsFromProcessor(info)) return false;
  if (number == SIGBUS && ReplaceLostFilePages(info->si_addr)) return true;
  // x86-64 names no address for one that is not canonical, or not aligned.
  if (AbandonGuardedWork(number, info->si_code == SI_KERNEL ? RT_UNKNOWN_ADDRESS : info->si_addr, context)) return true;
  return number == SIGSEGV && info->si_code == SEGV_ACCERR && AllowStrayWrite(info->si_addr);
}

void HandleFault(int number, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  if (!Recover(number, info, context)) PassOn(number, info, context);
  errno = saved_errno;
}

}  // namespace

void InstallFaultHandler() {
  static constinit std::once_flag once;
  std::call_once(once, [] {
    struct sigaction action = {};
    action.sa_sigaction = HandleFault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    for (const int number : kFaultSignals) {
      // In two steps, so that the handler never runs before it knows the earlier one.
      sigaction(number, nullptr, &earlier_actions[number]);
      sigaction(number, &action, nullptr);
    }
  });
}

void KeepFaultHandlers(void (*work)(void*), void* argument) {
  // Installed by another thread meanwhile, ours would be undone too.
  InstallFaultHandler();
  struct sigaction kept[std::size(kFaultSignals)];
  for (size_t index = 0; index < std::size(kept); index++) sigaction(kFaultSignals[index], nullptr, &kept[index]);
  work(argument);
  for (size_t index = 0; index < std::size(kept); index++) sigaction(kFaultSignals[index], &kept[index], nullptr);
}

}  // namespace rt
