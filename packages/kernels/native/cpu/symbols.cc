#include <cstring>

#include "cpu/dots.h"
#include "cpu/kernels.h"

namespace rt::kernels::RT_SET {

rt_kernel FindKernel(const char* symbol) {
  static constexpr struct {
    const char* symbol;
    rt_kernel kernel;
  } kKernels[] = {
      {"rt_linear_f32_v1", Enter<LinearF32>},
      {"rt_linear_f16_v1", Enter<LinearF16>},
      {"rt_linear_bf16_v1", Enter<LinearBf16>},
      {"rt_linear_bf16_pairs_v1", Enter<LinearBf16Pairs>},
      {"rt_matmul_v1", Enter<Matmul>},
      {"rt_attention_v1", Enter<Attention>},
      {"rt_cache_write_v1", Enter<CacheWrite>},
      {"rt_paged_attention_v1", Enter<PagedAttention>},
      {"rt_norm_v1", Enter<Norm>},
      {"rt_softmax_v1", Enter<Softmax>},
      {"rt_rotary_v1", Enter<Rotary>},
      {"rt_conv_v1", Enter<Conv>},
      {"rt_conv_transpose_v1", Enter<ConvTranspose>},
      {"rt_depthwise_v1", Enter<Depthwise>},
      {"rt_pool_v1", Enter<Pool>},
      {"rt_range_v1", Enter<FindRange>},
      {"rt_quantize_v1", Enter<Quantize>},
      {"rt_recurrent_v1", Enter<Recurrent>},
  };
  for (const auto& each : kKernels) {
    if (strcmp(each.symbol, symbol) == 0) return each.kernel;
  }
  return FindDotKernel(symbol);
}

}  // namespace rt::kernels::RT_SET
