// Views of buffers for inline programs. They hold no reference, so that memory is freed as soon as they are detached.
#include "binding.h"

namespace rt::vmvx {
namespace {

Status BorrowView(Call& call) {
  rt_bytes* found = nullptr;
  RT_TRY(FromSlot(call.base, call.Number(0), RT_KIND_BYTES, "block of bytes", &found));
  const Ref<rt_bytes> bytes = Ref<rt_bytes>::Share(found);
  if (bytes->size > kLongestView) {
    return Fail(RT_RESOURCE_EXHAUSTED,
                "an inline program's buffers have at most 4 GiB, but this one has %llu bytes; %s",
                static_cast<unsigned long long>(bytes->size), "compile it for the default execution model");
  }
  if (bytes->size == 0) {
    napi_create_arraybuffer(call.env, 0, nullptr, &call.result);
  } else {
    napi_create_external_arraybuffer(call.env, bytes->data, bytes->size, nullptr, nullptr, &call.result);
  }
  return nullptr;
}

Status DetachView(Call& call) {
  napi_detach_arraybuffer(call.env, call.Value(0));
  return nullptr;
}

}  // namespace

void RegisterViewFunctions(napi_env env, napi_value exports, rt_base* base) {
  Define<BorrowView>(env, exports, base, "borrowView");
  Define<DetachView>(env, exports, base, "detachView");
}

}  // namespace rt::vmvx
