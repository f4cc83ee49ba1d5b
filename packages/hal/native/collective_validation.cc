#include <cinttypes>

#include "rt/collective.h"
#include "validation.h"

namespace rt::hal {
namespace {

constexpr uint32_t kNoRank = 0xffff;

}  // namespace

Status CheckCollective(const rt_command& command, const Range& send, const Range& receive) {
  const auto& [channel, operation, parameter, elements] = command.collective;
  using enum collective::Kind;
  const auto unpacked = collective::Operation::Unpack(operation);
  const collective::Kind kind = unpacked.kind;
  if (kind > kSendReceive || unpacked.type > collective::ElementType::kBf16) {
    return Fail(RT_INVALID_ARGUMENT, "there is no collective of kind %d on element type %d", int(kind),
                int(unpacked.type));
  }
  const uint32_t element_bytes = unpacked.ElementSize();
  // How many times `elements` this rank sends and receives.
  uint64_t sent = kind == kReduceScatter ? channel->count : kind != kReceive;
  uint64_t received = kind == kAllGather ? channel->count : kind != kSend;
  bool is_root = parameter == uint32_t(channel->rank);
  if (kind == kBroadcast) sent = is_root, received = !is_root;
  if (kind == kReduce) received = is_root;
  if (kind == kSendReceive) sent = (parameter & 0xffff) != kNoRank;
  for (auto [range, times, name] : {std::tuple{send, sent, "sends"}, {receive, received, "receives"}}) {
    if (times > 0 && range.length / element_bytes / times < elements) {
      return Fail(RT_OUT_OF_RANGE,
                  "a collective %s %" PRIu64 " x %" PRIu64 " elements of %u bytes, but its buffer has %" PRIu64, name,
                  times, elements, element_bytes, range.length);
    }
  }
  return nullptr;
}

}  // namespace rt::hal
