#include "collective.h"

namespace rt::gpu {
namespace {

struct ElementType {
  NcclType nccl;
  uint64_t size;
};

// Both in the order of the `hal` module's numbers. Its reductions start from 1.
constexpr ElementType kElementTypes[] = {
    {kNcclInt8, 1},    {kNcclUint8, 1},   {kNcclUnsupported, 2}, {kNcclUnsupported, 2},
    {kNcclInt32, 4},   {kNcclUint32, 4},  {kNcclInt64, 8},       {kNcclUint64, 8},
    {kNcclFloat16, 2}, {kNcclFloat32, 4}, {kNcclFloat64, 8},     {kNcclBfloat16, 2},
};
constexpr NcclReduction kReductions[] = {kNcclSum, kNcclProduct, kNcclMinimum, kNcclMaximum, kNcclAverage};

}  // namespace

Collective::Collective(const rt_command& command, const rt_binding& send, const rt_binding& receive, int rank_count)
    : kind_(static_cast<Kind>(command.collective.operation & 0xff)),
      reduction_(command.collective.operation >> 8),
      type_(command.collective.operation >> 16),
      parameter_(command.collective.parameter),
      count_(command.collective.element_count),
      send_(send),
      receive_(receive),
      rank_count_(rank_count) {}

Status Collective::CheckSupported() const {
  if (!reduces() || kElementTypes[type_].nccl != kNcclUnsupported) return nullptr;
  return Fail(RT_UNIMPLEMENTED, "NCCL and RCCL cannot reduce 16-bit integers; use 32-bit ones");
}

uint64_t Collective::LengthToZero() const {
  return kind_ == kSendReceive && source() == -1 ? count_ * kElementTypes[type_].size : 0;
}

int Collective::Enqueue(const Nccl& nccl, void* group, Stream stream) const {
  auto* send = reinterpret_cast<const char*>(send_.address);
  auto* receive = reinterpret_cast<char*>(receive_.address);
  int type = kElementTypes[type_].nccl;
  int reduction = reduces() ? kReductions[reduction_ - 1] : 0;
  // What is only moved goes as bytes, which serves every element type.
  uint64_t length = count_ * kElementTypes[type_].size;
  int result = 0;
  switch (kind_) {
    case kAllGather:
      return nccl.ncclAllGather(send, receive, length, kNcclUint8, group, stream);
    case kAllReduce:
      return nccl.ncclAllReduce(send, receive, count_, type, reduction, group, stream);
    case kAllToAll:
      length /= rank_count_;
      for (int peer = 0; peer < rank_count_ && result == 0; peer++) {
        result = nccl.ncclSend(send + peer * length, length, kNcclUint8, peer, group, stream);
        if (result == 0) result = nccl.ncclRecv(receive + peer * length, length, kNcclUint8, peer, group, stream);
      }
      return result;
    case kBroadcast:
      return nccl.ncclBroadcast(send, receive, length, kNcclUint8, parameter_, group, stream);
    case kReduce:
      return nccl.ncclReduce(send, receive, count_, type, reduction, parameter_, group, stream);
    case kReduceScatter:
      return nccl.ncclReduceScatter(send, receive, count_, type, reduction, group, stream);
    case kSend:
      return nccl.ncclSend(send, length, kNcclUint8, parameter_, group, stream);
    case kReceive:
      return nccl.ncclRecv(receive, length, kNcclUint8, parameter_, group, stream);
    case kSendReceive:
      if (target() != -1) result = nccl.ncclSend(send, length, kNcclUint8, target(), group, stream);
      if (source() != -1 && result == 0) result = nccl.ncclRecv(receive, length, kNcclUint8, source(), group, stream);
      return result;
  }
  return result;
}

}  // namespace rt::gpu
