#include <cinttypes>

#include "validation.h"

namespace rt::hal {
namespace {

enum Kind { kAllGather, kAllReduce, kAllToAll, kBroadcast, kReduce, kReduceScatter, kSend, kReceive, kSendReceive };
constexpr uint8_t kElementBytes[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2};
constexpr uint32_t kNoRank = 0xffff;

}  // namespace

Status CheckCollective(const rt_command& command, const Range& send, const Range& receive) {
  const auto& [channel, operation, parameter, elements] = command.collective;
  uint32_t kind = operation & 0xff;
  uint32_t type = operation >> 16 & 0xff;
  if (kind > kSendReceive || type >= std::size(kElementBytes)) {
    return Fail(RT_INVALID_ARGUMENT, "there is no collective of kind %u on element type %u", kind, type);
  }
  // How many times `elements` this rank sends and receives.
  uint64_t sent = kind == kReduceScatter ? channel->count : kind != kReceive;
  uint64_t received = kind == kAllGather ? channel->count : kind != kSend;
  bool is_root = parameter == uint32_t(channel->rank);
  if (kind == kBroadcast) sent = is_root, received = !is_root;
  if (kind == kReduce) received = is_root;
  if (kind == kSendReceive) sent = (parameter & 0xffff) != kNoRank;
  for (auto [range, times, name] : {std::tuple{send, sent, "sends"}, {receive, received, "receives"}}) {
    if (times > 0 && range.length / kElementBytes[type] / times < elements) {
      return Fail(RT_OUT_OF_RANGE,
                  "a collective %s %" PRIu64 " x %" PRIu64 " elements of %u bytes, but its buffer has %" PRIu64, name,
                  times, elements, kElementBytes[type], range.length);
    }
  }
  return nullptr;
}

}  // namespace rt::hal
