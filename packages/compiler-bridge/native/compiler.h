// The compiler's objects, each of which holds what it was made from, and the steps that fill and use them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "library.h"
#include "memory_file.h"

namespace rt::bridge {

struct Session : Object {
  static constexpr uint32_t kKind = 1501;
  ~Session();
  ApiSession* handle = nullptr;
};

struct Source : Object {
  static constexpr uint32_t kKind = 1502;
  Source(Ref<Session> session, Ref<rt_bytes> text) : session(std::move(session)), text(std::move(text)) {}
  ~Source();
  Ref<Session> session;
  Ref<rt_bytes> text;
  ApiSource* handle = nullptr;
};

struct Invocation : Object {
  static constexpr uint32_t kKind = 1503;
  explicit Invocation(Ref<Source> source) : source(std::move(source)) {}
  ~Invocation();
  Ref<Source> source;
  ApiInvocation* handle = nullptr;
};

// How a step ended. `status` is for faults that are not the program's or the flags'.
struct Outcome {
  Status status;
  bool succeeded = false;
  std::string text;
  // Each message after the digit of its severity.
  std::vector<std::string> diagnostics;
};

// Runs a step while no other thread is in the compiler, whose flags and plugins are not safe to share. It blocks.
Outcome RunExclusively(const std::function<Outcome()>& step);

// `flags` are each ended by a NUL.
Outcome OpenSession(Session& session, const std::string& library, const std::string& flags);
Outcome OpenSource(Source& source, const std::string& name);
Outcome Parse(Invocation& invocation);
Outcome Compile(Invocation& invocation, const std::string& from, const std::string& to);
Outcome Write(Invocation& invocation, MemoryFile& file, bool as_text);

}  // namespace rt::bridge
