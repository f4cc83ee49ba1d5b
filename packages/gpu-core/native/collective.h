#pragma once

#include "gpu.h"
#include "nccl_api.h"
#include "rt/collective.h"

namespace rt::gpu {

// One collective command, which @rt/hal has checked, as calls of NCCL.
class Collective {
 public:
  Collective(const rt_command& command, const rt_binding& send, const rt_binding& receive, int rank_count);

  Status CheckSupported() const;
  // A rank that receives from nobody gets this many zero bytes.
  uint64_t LengthToZero() const;
  // Gives NCCL's result.
  int Enqueue(const Nccl& nccl, void* group, Stream stream) const;

 private:
  using Kind = collective::Kind;
  using enum collective::Kind;

  bool reduces() const { return kind_ == kAllReduce || kind_ == kReduce || kind_ == kReduceScatter; }
  // The two ranks of a swap. Either may be -1, for none.
  int target() const { return static_cast<int16_t>(parameter_); }
  int source() const { return static_cast<int16_t>(parameter_ >> 16); }

  Kind kind_;
  uint8_t reduction_;
  uint8_t type_;
  uint32_t parameter_;
  uint64_t count_;
  const rt_binding& send_;
  const rt_binding& receive_;
  int rank_count_;
};

}  // namespace rt::gpu
