#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "backtrace.h"
#include "crash_reporter.h"
#include "symbols.h"

namespace rt::tools {
namespace {

struct FatalSignal {
  int number;
  const char* name;
  // V8 and @rt/base recover from some of these, and have the first say.
  bool is_fault;
};

// SIGTERM is what a job's time limit sends, and where the work stood is then the thing to know.
constexpr FatalSignal kFatalSignals[] = {
    {SIGSEGV, "SIGSEGV (invalid memory access)", true},
    {SIGBUS, "SIGBUS (memory that is not there)", true},
    {SIGILL, "SIGILL (illegal instruction)", true},
    {SIGFPE, "SIGFPE (arithmetic fault)", true},
    {SIGTRAP, "SIGTRAP (trap)", true},
    {SIGABRT, "SIGABRT (abort)", false},
    {SIGSYS, "SIGSYS (forbidden system call)", false},
    {SIGXCPU, "SIGXCPU (limit on CPU time)", false},
    {SIGQUIT, "SIGQUIT (asked to quit)", false},
    {SIGTERM, "SIGTERM (asked to end)", false},
};

constexpr unsigned kMaxReportSeconds = 20;

const rt_process* process;
struct sigaction earlier_actions[NSIG];
char activity[kMaxActivityBytes];
std::atomic<bool> is_reporting;
// For the report of a stack overflow on the main thread.
alignas(16) char signal_stack[256 * 1024];

void Print(const Line& line) {
  for (std::string_view rest : {line.view(), std::string_view("\n")}) {
    while (!rest.empty()) {
      const ssize_t written = write(STDERR_FILENO, rest.data(), rest.size());
      if (written < 0 && errno != EINTR && errno != EAGAIN) return;
      if (written > 0) rest.remove_prefix(written);
    }
  }
}

void PrintCause(const FatalSignal& fatal, const siginfo_t* info) {
  Line line;
  line.Add("rt: fatal signal ").Add(fatal.name);
  if (info->si_code > 0 && fatal.is_fault) line.Add(" at address ").AddHex(reinterpret_cast<uintptr_t>(info->si_addr));
  if (info->si_code <= 0 && info->si_pid != getpid()) line.Add(", sent by process ").AddNumber(info->si_pid);
  Print(line);
  Print(Line().Add("  while ").Add(activity));

  const char* kernels[64];
  const size_t count = process->running_kernels(kernels, std::size(kernels));
  if (count == 0) Print(Line().Add("  no CPU kernel was running"));
  for (size_t index = 0; index < count; index++) {
    bool is_new = true;
    for (size_t before = 0; before < index; before++) is_new &= kernels[before] != kernels[index];
    if (is_new) Print(Line().Add("  in kernel ").Add(kernels[index]));
  }
}

void PrintFrame(int depth, const void* address) {
  Line line;
  AddCodeLocation(line.Add("  #").AddNumber(depth).Add(" "), address);
  Print(line);
}

void PrintBacktrace(const void* context) {
  char thread[17] = "";
  prctl(PR_GET_NAME, thread);
  Print(Line().Add("native backtrace of thread ").AddNumber(gettid()).Add(" (").Add(thread).Add("):"));
  // First by itself, as unwinding a damaged stack can fail.
  PrintFrame(0, InterruptedAddress(context));
  const Callers callers = FindCallers(context);
  // A return address lies just past its call.
  for (int index = 0; index < callers.count; index++) PrintFrame(index + 1, callers.addresses[index] - 1);
}

// A handler that cannot recover puts the default action back, so that the signal ends the process.
bool EarlierHandlerRecovers(int number, siginfo_t* info, void* context) {
  const struct sigaction& earlier = earlier_actions[number];
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) return false;
  if (earlier.sa_flags & SA_SIGINFO) {
    earlier.sa_sigaction(number, info, context);
  } else {
    earlier.sa_handler(number);
  }
  struct sigaction now;
  sigaction(number, nullptr, &now);
  return now.sa_handler != SIG_DFL && !(earlier.sa_flags & SA_RESETHAND);
}

void Die(int number) {
  // An exit code survives wrappers that hide signals. The signal itself serves a core dump, or whoever sent SIGTERM.
  rlimit core = {};
  getrlimit(RLIMIT_CORE, &core);
  if (core.rlim_cur == 0 && number != SIGTERM) _exit(128 + number);
  signal(number, SIG_DFL);
  raise(number);
}

void HandleSignal(int number, siginfo_t* info, void* context) {
  const FatalSignal* fatal = kFatalSignals;
  while (fatal->number != number) fatal++;
  const int saved_errno = errno;
  if (fatal->is_fault && EarlierHandlerRecovers(number, info, context)) {
    errno = saved_errno;
    return;
  }
  // One thread reports, and ends the process for all.
  while (is_reporting.exchange(true)) pause();
  alarm(kMaxReportSeconds);
  PrintCause(*fatal, info);
  PrintBacktrace(context);
  Die(number);
}

}  // namespace

void InstallCrashReporter(const rt_process* table) {
  if (process) return;
  process = table;
  PrepareBacktraces();

  stack_t stack;
  if (sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE)) {
    stack = {.ss_sp = signal_stack, .ss_flags = 0, .ss_size = sizeof signal_stack};
    sigaltstack(&stack, nullptr);
  }
  struct sigaction action = {};
  action.sa_sigaction = HandleSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  for (const FatalSignal& fatal : kFatalSignals) {
    sigaction(fatal.number, nullptr, &earlier_actions[fatal.number]);
    const bool is_ignored = !fatal.is_fault && earlier_actions[fatal.number].sa_handler == SIG_IGN;
    if (!is_ignored) sigaction(fatal.number, &action, nullptr);
  }
}

void SetActivity(const char* text) { strncpy(activity, text, sizeof activity - 1); }

}  // namespace rt::tools
