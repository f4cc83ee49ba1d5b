#pragma once

#include <arm_neon.h>

namespace rt::kernels::RT_SET {

RT_INLINE Vec Max(Vec a, Vec b) { return vmaxq_f32(a, b); }
RT_INLINE Vec Min(Vec a, Vec b) { return vminq_f32(a, b); }

RT_INLINE Vec LoadF16(const uint16_t* from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
RT_INLINE Bits LoadHalves(const uint16_t* from) { return vmovl_u16(vld1_u16(from)); }

}  // namespace rt::kernels::RT_SET
