// `linear` with x rounded to bf16, for the sets that multiply pairs of those. A pair takes the place of one float.
#pragma once

#include <cstring>

#include "cpu/kernels.h"
#include "cpu/linear.h"

namespace rt::kernels::RT_SET {

// Static, because AVX512-BF16 and AMX both compile it in the namespace of AVX-512.
namespace {

class PairedLinear final : public StagedProduct {
 public:
  bool Run(const LinearParameters<uint16_t>& p, const Tiles& format, Share share) {
    if (!ReadLinear(p, format, this)) return false;
    p_ = &p;
    depth = RoundUp(depth, kPairsDepthStep) / 2;
    Product::Run(share);
    return true;
  }

 private:
  void Stage(Index, Range wanted, Range pairs, float* to, Index stride) override {
    const Index length = p_->depth;
    for (Index row = wanted.first; row < wanted.end; row++, to += stride) {
      const float* x = p_->x.data() + p_->x_offset + row * p_->x_row_stride;
      const auto load = [&](Index k) RT_LAMBDA { return LoadFirst(x + k, Clamp(length - k, 0, kLanes)); };
      for (Index pair = pairs.first; pair < pairs.end; pair += kLanes) {
        Store(to + pair - pairs.first, Vec(_mm512_cvtne2ps_pbh(load(2 * pair + kLanes), load(2 * pair))));
      }
    }
  }

  const LinearParameters<uint16_t>* p_;
};

template <auto kLinear>
rt_kernel FindPairedLinear(const char* symbol) {
  return strcmp(symbol, "rt_linear_bf16_pairs_v1") == 0 ? Enter<kLinear> : nullptr;
}

}  // namespace
}  // namespace rt::kernels::RT_SET
