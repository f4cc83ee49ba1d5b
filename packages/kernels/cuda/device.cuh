// All that the kernels ask of the GPU beyond plain C++. It is PTX 7.0 for sm_80. The tests emulate this one file.
#pragma once

#define RT_DEVICE __device__ __forceinline__
#define RT_OUTLINED __device__ __noinline__
#define RT_KERNEL(threads, least_blocks) extern "C" __global__ void __launch_bounds__(threads, least_blocks)
#define RT_UNROLL _Pragma("unroll")
#define RT_NO_UNROLL _Pragma("unroll 1")

RT_DEVICE int ThreadIndex() { return __builtin_assume(threadIdx.x < 1024), threadIdx.x; }
RT_DEVICE int BlockIndex() { return blockIdx.x; }
RT_DEVICE void SyncBlock() { __syncthreads(); }
RT_DEVICE bool IsAnyInBlock(bool holds) { return __syncthreads_or(holds); }
RT_DEVICE void Trap() { __trap(); }

RT_DEVICE float* SharedMemory() {
  extern __shared__ float4 memory[];
  return reinterpret_cast<float*>(memory);
}

// The value of the lane whose index differs in the bits of `distance`. The whole warp must call it.
RT_DEVICE float Exchange(float value, int distance) { return __shfl_xor_sync(~0u, value, distance); }

// Results too small for a normal float become 0, which spares three instructions.
RT_DEVICE float FastExp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504f));
  return x;
}

RT_DEVICE float FromBits(unsigned bits) { return __uint_as_float(bits); }
RT_DEVICE unsigned BitsOf(float x) { return __float_as_uint(x); }

RT_DEVICE float WidenF16(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

RT_DEVICE unsigned PackF16(float low, float high) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

RT_DEVICE unsigned PackBf16(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

RT_DEVICE unsigned SharedAddress(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Starts a copy of 4 or 16 aligned bytes to shared memory. Without `is_there` it reads nothing, and writes zeros.
template <int kBytes>
RT_DEVICE void StartCopy(void* to, const void* from, bool is_there) {
  const int length = is_there ? kBytes : 0;
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SharedAddress(to)), "l"(from), "r"(length));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(SharedAddress(to)), "l"(from), "r"(length));
  }
}

RT_DEVICE void Prefetch(const void* line) { asm volatile("prefetch.global.L2 [%0];" ::"l"(line)); }

RT_DEVICE void EndCopyGroup() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all this thread's groups of copies but the newest `kLeft`.
template <int kLeft>
RT_DEVICE void AwaitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kLeft) : "memory");
}

// Lanes 8i to 8i + 7 name the rows of matrix i, of four floats each. Lane l gets element l % 4 of each one's row l / 4.
RT_DEVICE void LoadMatrices(const float* row, float (&x)[4]) {
  unsigned bits[4];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(bits[0]), "=r"(bits[1]), "=r"(bits[2]), "=r"(bits[3])
               : "r"(SharedAddress(row))
               : "memory");
  RT_UNROLL for (int i = 0; i < 4; i++) x[i] = FromBits(bits[i]);
}

// As that, for matrices of eight by eight halves. Lane l gets the rows 2 (l % 4) and 2 (l % 4) + 1 of each one's column
// l / 4.
RT_DEVICE void LoadTransposed(const void* row, unsigned (&pairs)[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(SharedAddress(row))
               : "memory");
}

// A warp adds a product of 16 rows and 8 columns to its sums, with the fragments that PTX's manual lays out for `mma`.
#define RT_DEFINE_MMA(name, form)                                                                       \
  RT_DEVICE void name(float(&sums)[4], const unsigned(&a)[4], const unsigned(&b)[2]) {                  \
    asm("mma.sync.aligned." form ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                    \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                            \
  }
RT_DEFINE_MMA(MultiplyTf32, "m16n8k8.row.col.f32.tf32.tf32")
RT_DEFINE_MMA(MultiplyF16, "m16n8k16.row.col.f32.f16.f16")
RT_DEFINE_MMA(MultiplyBf16, "m16n8k16.row.col.f32.bf16.bf16")

RT_DEVICE void MultiplyI8(int (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
