#include "compiler.h"

#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>

namespace rt::bridge {
namespace {

// Lets one thread at a time into the compiler. Destructors cannot wait for their turn, since a collection runs them, so
// they leave their work to the thread that is inside.
class Gate {
 public:
  void Enter() {
    std::unique_lock lock(mutex_);
    vacated_.wait(lock, [this] { return !occupied_; });
    occupied_ = true;
  }

  void Leave() {
    std::unique_lock lock(mutex_);
    while (!deferred_.empty()) {
      std::function<void()> work = std::move(deferred_.front());
      deferred_.pop_front();
      lock.unlock();
      work();
      // Dropping what it holds may defer more.
      work = nullptr;
      lock.lock();
    }
    occupied_ = false;
    vacated_.notify_one();
  }

  void RunOrDefer(std::function<void()> work) {
    std::unique_lock lock(mutex_);
    deferred_.push_back(std::move(work));
    if (std::exchange(occupied_, true)) return;
    lock.unlock();
    Leave();
  }

 private:
  std::mutex mutex_;
  std::condition_variable vacated_;
  bool occupied_ = false;
  std::deque<std::function<void()>> deferred_;
};

// One list serves all: steps never overlap, and a session tells only its newest invocation's callback.
struct DiagnosticList {
  std::mutex mutex;
  std::vector<std::string> messages;
};

// Never destroyed, as threads may outlive static destructors.
Gate& gate = *new Gate;
DiagnosticList& reported = *new DiagnosticList;

void Report(int severity, const char* message, size_t length, void*) {
  std::lock_guard lock(reported.mutex);
  reported.messages.push_back(std::to_string(severity).append(message, length));
}

Outcome Ended(bool succeeded) {
  Outcome outcome;
  outcome.succeeded = succeeded;
  return outcome;
}

Outcome Ended(ApiError* error) {
  Outcome outcome = Ended(error == nullptr);
  if (error) outcome.text = Compiler().ErrorGetMessage(error);
  Compiler().ErrorDestroy(error);
  return outcome;
}

Outcome Ended(Status status) {
  Outcome outcome = Ended(!status);
  outcome.status = std::move(status);
  return outcome;
}

}  // namespace

Session::~Session() {
  if (handle) gate.RunOrDefer([handle = handle] { Compiler().SessionDestroy(handle); });
}

Source::~Source() {
  if (handle) gate.RunOrDefer([handle = handle, session = session, text = text] { Compiler().SourceDestroy(handle); });
}

Invocation::~Invocation() {
  if (handle) gate.RunOrDefer([handle = handle, source = source] { Compiler().InvocationDestroy(handle); });
}

Outcome RunExclusively(const std::function<Outcome()>& step) {
  gate.Enter();
  Outcome outcome = step();
  {
    std::lock_guard lock(reported.mutex);
    outcome.diagnostics = std::exchange(reported.messages, {});
  }
  gate.Leave();
  return outcome;
}

Outcome OpenSession(Session& session, const std::string& library, const std::string& flags) {
  if (Status failure = LoadCompiler(library)) return Ended(failure);
  std::vector<const char*> words;
  for (size_t at = 0; at < flags.size(); at += strlen(&flags[at]) + 1) words.push_back(&flags[at]);
  session.handle = Compiler().SessionCreate();
  Outcome outcome = Ended(Compiler().SessionSetFlags(session.handle, words.size(), words.data()));
  const FlagCallback append = [](const char* flag, size_t length, void* text) {
    static_cast<std::string*>(text)->append(flag, length).push_back('\0');
  };
  if (outcome.succeeded) Compiler().SessionGetFlags(session.handle, false, append, &outcome.text);
  return outcome;
}

Outcome OpenSource(Source& source, const std::string& name) {
  const auto* text = reinterpret_cast<const char*>(source.text->data);
  return Ended(
      Compiler().SourceWrapBuffer(source.session->handle, name.c_str(), text, source.text->size, true, &source.handle));
}

Outcome Parse(Invocation& invocation) {
  invocation.handle = Compiler().InvocationCreate(invocation.source->session->handle);
  Compiler().InvocationEnableCallbackDiagnostics(invocation.handle, 0, Report, nullptr);
  return Ended(Compiler().InvocationParseSource(invocation.handle, invocation.source->handle));
}

Outcome Compile(Invocation& invocation, const std::string& from, const std::string& to) {
  Compiler().InvocationSetCompileFromPhase(invocation.handle, from.c_str());
  Compiler().InvocationSetCompileToPhase(invocation.handle, to.c_str());
  return Ended(Compiler().InvocationPipeline(invocation.handle, kStandardPipeline));
}

Outcome Write(Invocation& invocation, MemoryFile& file, bool as_text) {
  int writer = -1;
  if (Status failure = file.Open(&writer)) return Ended(failure);
  ApiOutput* output = nullptr;
  Outcome outcome = Ended(Compiler().OutputOpenFD(writer, &output));
  const auto write = as_text ? Compiler().InvocationOutputIR : Compiler().InvocationOutputVMBytecode;
  if (outcome.succeeded) outcome = Ended(write(invocation.handle, output));
  // This flushes and closes `writer`.
  Compiler().OutputDestroy(output);
  return outcome.succeeded ? Ended(file.Map()) : outcome;
}

}  // namespace rt::bridge
