// `linear` in bf16 precision, on AVX512-BF16.
#include "cpu/linear_bf16.h"

namespace rt::kernels::avx512 {
namespace {

struct Pairs {
  static constexpr Index kRowBytes = kPanel * 2 * sizeof(uint16_t);
  RT_INLINE static Vec Load(const char* panel, Index at, int) { return avx512::Load(panel + at); }
  RT_INLINE static Vec MultiplyAdd(Vec sum, Vec a, Vec b) { return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b)); }
};

bool LinearOnPairs(const LinearParameters<uint16_t>& p, Share share) {
  PairedLinear linear;
  return linear.Run(p, kTilesOf<Pairs>, share);
}

}  // namespace
}  // namespace rt::kernels::avx512

namespace rt::kernels::avx512bf16 {

rt_kernel FindKernel(const char* symbol) { return avx512::FindPairedLinear<avx512::LinearOnPairs>(symbol); }

}  // namespace rt::kernels::avx512bf16
