// How a rank knows that it waits in vain. A rank that exits tells each other one how many transfers it made with it,
// so a transfer beyond that count fails at once, while those that are merely slow go on.
#pragma once

#include <map>
#include <vector>

#include "batch.h"

namespace rt::mpi {

struct Notice {
  enum Type : int32_t { kTally, kLeft, kFailed };

  Type type;
  int32_t sender;
  int32_t tag = 0;
  int32_t padding = 0;
  uint64_t sent = 0;
  uint64_t received = 0;
  char reason[480] = {};
};

class Ledger {
 public:
  void Reset(int rank_count) { peers_.resize(rank_count); }

  // Gives the transfer its place among those with the same peer, tag and direction.
  void Number(Transfer& transfer, int tag) {
    Tally& tally = peers_[transfer.peer].ours[tag];
    transfer.sequence = ++(transfer.is_send ? tally.sent : tally.received);
  }

  std::vector<Notice> Farewell(int sender, int peer) const {
    std::vector<Notice> notices;
    for (const auto& [tag, tally] : peers_[peer].ours) {
      notices.push_back(
          {.type = Notice::kTally, .sender = sender, .tag = tag, .sent = tally.sent, .received = tally.received});
    }
    notices.push_back({.type = Notice::kLeft, .sender = sender});
    return notices;
  }

  void Record(const Notice& notice) {
    Peer& peer = peers_[notice.sender];
    if (notice.type == Notice::kTally) {
      peer.theirs[notice.tag] = {notice.sent, notice.received};
    } else {
      peer.has_left = true;
      ++left_count_;
    }
  }

  bool IsInVain(const Transfer& transfer, int tag) {
    Peer& peer = peers_[transfer.peer];
    if (!peer.has_left) return false;
    const Tally& tally = peer.theirs[tag];
    return (transfer.is_send ? tally.received : tally.sent) < transfer.sequence;
  }

  bool AllOthersHaveLeft() const { return left_count_ + 1 == peers_.size(); }

 private:
  struct Tally {
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  struct Peer {
    std::map<int, Tally> ours;
    std::map<int, Tally> theirs;
    bool has_left = false;
  };

  std::vector<Peer> peers_;
  size_t left_count_ = 0;
};

}  // namespace rt::mpi
