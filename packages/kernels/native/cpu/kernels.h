// The kernels of one instruction set. Each returns false for scalars that have no meaning.
#pragma once

#include "cpu/share.h"
#include "rt/kernels.h"

namespace rt::kernels::RT_SET {

bool LinearF32(const LinearParameters<float>& p, Share share);
bool LinearF16(const LinearParameters<uint16_t>& p, Share share);
bool LinearBf16(const LinearParameters<uint16_t>& p, Share share);
bool LinearBf16Pairs(const LinearParameters<uint16_t>& p, Share share);
bool Matmul(const MatmulParameters& p, Share share);
bool Attention(const AttentionParameters& p, Share share);
bool CacheWrite(const CacheWriteParameters& p, Share share);
bool PagedAttention(const PagedAttentionParameters& p, Share share);
bool Norm(const NormParameters& p, Share share);
bool Softmax(const SoftmaxParameters& p, Share share);
bool Rotary(const RotaryParameters& p, Share share);
bool Conv(const ConvParameters& p, Share share);
bool ConvTranspose(const ConvParameters& p, Share share);
bool Depthwise(const DepthwiseParameters& p, Share share);
bool Pool(const PoolParameters& p, Share share);
bool FindRange(const RangeParameters& p, Share share);
bool Quantize(const QuantizeParameters& p, Share share);
bool Recurrent(const RecurrentParameters& p, Share share);

template <typename Parameters>
Parameters ParametersOf(bool (*)(const Parameters&, Share));

// Makes an `rt_kernel` of one of those.
template <auto kKernel>
int Enter(void* parameters, void* context, void*) {
  const auto& p = *static_cast<const decltype(ParametersOf(kKernel))*>(parameters);
  const Index threads = Max(1, static_cast<const rt_kernel_context*>(context)->threads);
  return p.group.index >= p.group.count || !kKernel(p, {Index(p.group.index), Index(p.group.count), threads});
}

}  // namespace rt::kernels::RT_SET
