// The part of the compiler's C API that rt calls, found in its library at run time.
#pragma once

#include <string>

#include "rt/object.h"

namespace rt::bridge {

struct ApiError;
struct ApiSession;
struct ApiSource;
struct ApiInvocation;
struct ApiOutput;

using FlagCallback = void (*)(const char* flag, size_t length, void* context);
using DiagnosticCallback = void (*)(int severity, const char* message, size_t length, void* context);

inline constexpr int kStandardPipeline = 0;

// Each symbol is its name here after "ireeCompiler".
#define RT_COMPILER_FUNCTIONS(X)                                                                     \
  X(int, GetAPIVersion, ())                                                                          \
  X(void, GlobalInitialize, ())                                                                      \
  X(const char*, ErrorGetMessage, (ApiError*))                                                       \
  X(void, ErrorDestroy, (ApiError*))                                                                 \
  X(ApiSession*, SessionCreate, ())                                                                  \
  X(void, SessionDestroy, (ApiSession*))                                                             \
  X(ApiError*, SessionSetFlags, (ApiSession*, int, const char* const*))                              \
  X(void, SessionGetFlags, (ApiSession*, bool, FlagCallback, void*))                                 \
  X(ApiError*, SourceWrapBuffer, (ApiSession*, const char*, const char*, size_t, bool, ApiSource**)) \
  X(void, SourceDestroy, (ApiSource*))                                                               \
  X(ApiInvocation*, InvocationCreate, (ApiSession*))                                                 \
  X(void, InvocationDestroy, (ApiInvocation*))                                                       \
  X(void, InvocationEnableCallbackDiagnostics, (ApiInvocation*, int, DiagnosticCallback, void*))     \
  X(bool, InvocationParseSource, (ApiInvocation*, ApiSource*))                                       \
  X(void, InvocationSetCompileFromPhase, (ApiInvocation*, const char*))                              \
  X(void, InvocationSetCompileToPhase, (ApiInvocation*, const char*))                                \
  X(bool, InvocationPipeline, (ApiInvocation*, int))                                                 \
  X(ApiError*, InvocationOutputIR, (ApiInvocation*, ApiOutput*))                                     \
  X(ApiError*, InvocationOutputVMBytecode, (ApiInvocation*, ApiOutput*))                             \
  X(ApiError*, OutputOpenFD, (int, ApiOutput**))                                                     \
  X(void, OutputDestroy, (ApiOutput*))

struct Api {
#define RT_DECLARE(Result, name, parameters) Result(*name) parameters;
  RT_COMPILER_FUNCTIONS(RT_DECLARE)
#undef RT_DECLARE
};

// Loads and initializes the compiler, for the life of the process. One thread at a time may call it.
Status LoadCompiler(const std::string& path);

// Valid once `LoadCompiler` has succeeded.
const Api& Compiler();

}  // namespace rt::bridge
