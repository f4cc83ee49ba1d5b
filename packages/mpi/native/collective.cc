#include "collective.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <new>

#include "reduce.h"

namespace rt::mpi {
namespace {

// The most that one transfer carries. It bounds the workspace, and keeps MPI's 32-bit counts from overflowing.
constexpr uint64_t kPieceBytes = 1 << 20;
// Up to this, one round in which every rank sends everything is quicker than two rounds of parts.
constexpr uint64_t kMaxOneRoundBytes = 1 << 14;
constexpr int kNoRank = -1;
// Sends and receives keep an order of their own, apart from that of a group's collectives.
constexpr uint64_t kPairLane = UINT64_MAX;

void Move(uint8_t* target, const uint8_t* source, uint64_t length) {
  if (length > 0 && target != source) memmove(target, source, length);
}

Status Reserve(Batch& batch, uint64_t size) {
  if (batch.storage && size <= batch.storage_size) return nullptr;
  uint8_t* bytes = new (std::nothrow) uint8_t[size];
  if (!bytes) return Fail(RT_RESOURCE_EXHAUSTED, "no memory for %" PRIu64 " bytes of a collective", size);
  batch.storage.reset(bytes);
  batch.storage_size = size;
  return nullptr;
}

struct Span {
  uint64_t offset;
  uint64_t length;
};

// Calls `step` once even for no bytes, so that the ranks still compare labels.
template <typename Step>
Status ForEachPiece(uint64_t length, uint64_t piece_length, Step step) {
  uint64_t offset = 0;
  do {
    RT_TRY(step(Span{offset, std::min(piece_length, length - offset)}));
    offset += piece_length;
  } while (offset < length);
  return nullptr;
}

class Collective : Request {
 public:
  Collective(const Group& group, Workspace& workspace, const Request& request)
      : Request(request),
        group_(group),
        workspace_(workspace),
        rank_(group.rank),
        count_(static_cast<int>(group.members.size())),
        length_(element_count * operation.ElementSize()),
        slot_length_(std::min(length_, kPieceBytes)),
        label_{.lane = group.name, .element_count = element_count, .operation = operation} {}

  Status Run() {
    RT_TRY(Reserve(workspace_.batch, slot_length_ * count_));
    workspace_.batch.transfers.clear();
    const auto named_rank = static_cast<int>(std::min<uint32_t>(parameter, INT32_MAX));
    switch (operation.kind) {
      case Kind::kAllGather:
        return Gather(length_, 0);
      case Kind::kAllToAll:
        return Gather(length_ / count_, length_ / count_);
      case Kind::kBroadcast:
        return Broadcast(named_rank);
      case Kind::kReduce:
        return ReduceTo(named_rank);
      case Kind::kReduceScatter:
        return ReduceForAll(length_);
      case Kind::kAllReduce:
        return length_ <= kMaxOneRoundBytes ? ReduceForAll(0) : AllReduceInParts();
      case Kind::kSend:
        return SendAndReceive(named_rank, kNoRank);
      case Kind::kReceive:
        return SendAndReceive(kNoRank, named_rank);
      case Kind::kSendReceive:
        break;
    }
    const int source = static_cast<int16_t>(parameter >> 16);
    RT_TRY(SendAndReceive(static_cast<int16_t>(parameter), source));
    if (source == kNoRank && length_ > 0) memset(receive, 0, length_);
    return nullptr;
  }

 private:
  // Where what comes from a rank lands.
  uint8_t* Slot(int peer) const { return workspace_.batch.storage.get() + peer * slot_length_; }

  Transfer MakeTransfer(bool is_send, int peer, const uint8_t* data, uint64_t length) const {
    Transfer transfer = {is_send, group_.members[peer], const_cast<uint8_t*>(data), label_};
    transfer.label.length = length;
    return transfer;
  }

  void Send(int peer, const uint8_t* data, uint64_t length) {
    if (peer != rank_) workspace_.batch.transfers.push_back(MakeTransfer(true, peer, data, length));
  }

  void Expect(int peer, uint64_t length) {
    if (peer != rank_) workspace_.batch.transfers.push_back(MakeTransfer(false, peer, Slot(peer), length));
  }

  Status Exchange() {
    RT_TRY(Job::Get().Exchange(workspace_.batch, run));
    workspace_.batch.transfers.clear();
    return nullptr;
  }

  // Sends each rank the bytes at `data + rank * stride`, and expects as many from each.
  Status ExchangeWithAll(const uint8_t* data, uint64_t stride, uint64_t length) {
    for (int peer = 0; peer < count_; ++peer) {
      Expect(peer, length);
      Send(peer, data + peer * stride, length);
    }
    return Exchange();
  }

  void ReduceSlots(const uint8_t* own, uint8_t* target, uint64_t length) const {
    std::vector<const uint8_t*> sources;
    for (int peer = 0; peer < count_; ++peer) sources.push_back(peer == rank_ ? own : Slot(peer));
    Reduce(operation, sources, target, length / operation.ElementSize());
  }

  Status CheckRank(int rank) const {
    if (rank >= 0 && rank < count_) return nullptr;
    return Fail(RT_OUT_OF_RANGE, "%s names rank %d, but its channel has %d", operation.Describe(element_count).c_str(),
                rank, count_);
  }

  Status Gather(uint64_t part_length, uint64_t send_stride) {
    return ForEachPiece(part_length, kPieceBytes, [&](Span piece) -> Status {
      RT_TRY(ExchangeWithAll(send + piece.offset, send_stride, piece.length));
      uint8_t* target = receive + piece.offset;
      Move(target + rank_ * part_length, send + rank_ * send_stride + piece.offset, piece.length);
      for (int peer = 0; peer < count_; ++peer) {
        if (peer != rank_) Move(target + peer * part_length, Slot(peer), piece.length);
      }
      return nullptr;
    });
  }

  Status Broadcast(int root) {
    RT_TRY(CheckRank(label_.root = root));
    return ForEachPiece(length_, kPieceBytes, [&](Span piece) -> Status {
      Expect(root, piece.length);
      for (int peer = 0; rank_ == root && peer < count_; ++peer) Send(peer, send + piece.offset, piece.length);
      RT_TRY(Exchange());
      // The root need not want a copy.
      if (receive) Move(receive + piece.offset, rank_ == root ? send + piece.offset : Slot(root), piece.length);
      return nullptr;
    });
  }

  Status ReduceTo(int root) {
    RT_TRY(CheckRank(label_.root = root));
    return ForEachPiece(length_, kPieceBytes, [&](Span piece) -> Status {
      Send(root, send + piece.offset, piece.length);
      for (int peer = 0; rank_ == root && peer < count_; ++peer) Expect(peer, piece.length);
      RT_TRY(Exchange());
      if (rank_ == root) ReduceSlots(send + piece.offset, receive + piece.offset, piece.length);
      return nullptr;
    });
  }

  Status ReduceForAll(uint64_t send_stride) {
    return ForEachPiece(length_, kPieceBytes, [&](Span piece) -> Status {
      RT_TRY(ExchangeWithAll(send + piece.offset, send_stride, piece.length));
      ReduceSlots(send + rank_ * send_stride + piece.offset, receive + piece.offset, piece.length);
      return nullptr;
    });
  }

  // Each rank reduces one part of each piece, and hands the result to the others.
  Status AllReduceInParts() {
    const uint64_t size = operation.ElementSize();
    return ForEachPiece(length_, kPieceBytes * count_, [&](Span piece) -> Status {
      const auto start_of = [&](int peer) { return piece.offset + piece.length / size * peer / count_ * size; };
      const auto length_of = [&](int peer) { return start_of(peer + 1) - start_of(peer); };
      for (int peer = 0; peer < count_; ++peer) {
        Expect(peer, length_of(rank_));
        Send(peer, send + start_of(peer), length_of(peer));
      }
      RT_TRY(Exchange());
      ReduceSlots(send + start_of(rank_), receive + start_of(rank_), length_of(rank_));
      for (int peer = 0; peer < count_; ++peer) {
        Expect(peer, length_of(peer));
        Send(peer, receive + start_of(rank_), length_of(rank_));
      }
      RT_TRY(Exchange());
      for (int peer = 0; peer < count_; ++peer) {
        if (peer != rank_) Move(receive + start_of(peer), Slot(peer), length_of(peer));
      }
      return nullptr;
    });
  }

  Status SendAndReceive(int target, int source) {
    label_.lane = MixName(group_.name, kPairLane);
    label_.operation = {Kind::kSend, Reduction::kNone, operation.type};
    if (target != kNoRank) RT_TRY(SendCopy(target));
    if (source == kNoRank) return nullptr;
    RT_TRY(CheckRank(source));
    if (source == rank_) return ReceiveOwn();
    return ForEachPiece(length_, kPieceBytes, [&](Span piece) -> Status {
      Expect(source, piece.length);
      RT_TRY(Exchange());
      Move(receive + piece.offset, Slot(source), piece.length);
      return nullptr;
    });
  }

  // It does not wait for the receiver, or two ranks that each send before they receive would wait for ever.
  Status SendCopy(int target) {
    RT_TRY(CheckRank(target));
    Batch message;
    RT_TRY(Reserve(message, length_));
    Move(message.storage.get(), send, length_);
    if (target == rank_) {
      workspace_.own_messages.push_back(std::move(message));
      return nullptr;
    }
    ForEachPiece(length_, kPieceBytes, [&](Span piece) -> Status {
      message.transfers.push_back(MakeTransfer(true, target, message.storage.get() + piece.offset, piece.length));
      return nullptr;
    });
    return Job::Get().Detach(std::move(message), run);
  }

  Status ReceiveOwn() {
    std::deque<Batch>& messages = workspace_.own_messages;
    if (messages.empty() || messages.front().storage_size != length_) {
      return Fail(RT_FAILED_PRECONDITION, "rank %d expects %" PRIu64 " bytes from itself, but has not sent them", rank_,
                  length_);
    }
    Move(receive, messages.front().storage.get(), length_);
    messages.pop_front();
    return nullptr;
  }

  const Group& group_;
  Workspace& workspace_;
  const int rank_;
  const int count_;
  const uint64_t length_;
  const uint64_t slot_length_;
  Label label_;
};

}  // namespace

Status RunCollective(const Group& group, Workspace& workspace, const Request& request) {
  if (!request.operation.IsValid()) return Fail(RT_INVALID_ARGUMENT, "unknown collective");
  Status failure = Collective(group, workspace, request).Run();
  return failure && group.members.size() > 1 ? Job::Get().Abandon(failure) : failure;
}

}  // namespace rt::mpi
