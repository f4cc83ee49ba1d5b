#include <utility>

#include "call.h"

HIP_API const char* hipGetErrorName(hipError_t error) {
#define STANDIN_NAME(name, number, text) \
  if (error == name) return #name;
  STANDIN_ERRORS(STANDIN_NAME)
  return "hipErrorUnknown";
}

HIP_API const char* hipGetErrorString(hipError_t error) {
#define STANDIN_TEXT(name, number, text) \
  if (error == name) return text;
  STANDIN_ERRORS(STANDIN_TEXT)
  return "unknown error";
}

HIP_API hipError_t hipGetLastError() { return std::exchange(standin::last_error, hipSuccess); }
