// The functions of `MpiAddon` in src/native.ts.
#include "channel.h"
#include "rt/call.h"

namespace rt::mpi {
namespace {

Status Join(Call& call) {
  RT_TRY(Job::Get().Join({call.Texts(0), call.Double(1), call.Double(2)}));
  call.result = call.MakeArray({call.MakeNumber(Job::Get().rank()), call.MakeNumber(Job::Get().count())});
  return nullptr;
}

Status Create(Call& call) {
  ToSlot(call.base, call.Number(0), CreateChannel(call.Text(1), call.Number(2) == 1));
  return nullptr;
}

Status Split(Call& call) {
  rt_channel* parent = nullptr;
  RT_TRY(FromSlot(call.base, call.Number(1), RT_KIND_CHANNEL, "channel", &parent));
  Ref<rt_channel> part;
  RT_TRY(SplitChannel(parent, call.Integer(2), call.Integer(3), &part));
  if (part) ToSlot(call.base, call.Number(0), std::move(part));
  return nullptr;
}

Status Broadcast(Call& call) {
  std::span<uint8_t> bytes;
  RT_TRY(call.Array(0, napi_uint8_array, &bytes));
  return BroadcastBytes(bytes.data(), bytes.size());
}

void Export(napi_env env, napi_value exports, rt_base* base) {
  Define<Join>(env, exports, base, "join");
  Define<Create>(env, exports, base, "createChannel");
  Define<Split>(env, exports, base, "splitChannel");
  Define<Broadcast>(env, exports, base, "broadcast");
}

}  // namespace
}  // namespace rt::mpi

NAPI_MODULE_INIT() { return rt::DefineInitialize<rt::mpi::Export>(env, exports, "@rt/mpi"); }
