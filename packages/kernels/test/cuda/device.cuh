// Stands in for cuda/device.cuh on a CPU, where each thread of a block is a coroutine.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#define RT_DEVICE inline
#define RT_OUTLINED inline
#define RT_KERNEL(threads, least_blocks) void
#define RT_UNROLL
#define RT_NO_UNROLL

namespace emulator {

extern int thread, block;
extern float* shared;

void Sync(bool is_whole_block);
void StartCopy(void* to, const void* from, int length, bool is_there);
void AwaitCopies(int left);

enum class Type { kTf32, kF16, kBf16 };
void Multiply(Type type, float* sums, const unsigned* a, const unsigned* b);
float Widen(Type type, unsigned bits);
unsigned Narrow(Type type, float x);

// What each lane of this warp has passed.
template <typename Value>
const Value* Gather(const Value& own) {
  // No lane gets two calls ahead of another.
  static Value values[2][32];
  static unsigned char turns[1024];
  Value* now = values[turns[thread]++ % 2];
  now[thread % 32] = own;
  Sync(false);
  return now;
}

}  // namespace emulator

inline int ThreadIndex() { return emulator::thread; }
inline int BlockIndex() { return emulator::block; }
inline void SyncBlock() { emulator::Sync(true); }
inline void Prefetch(const void*) {}
inline void Trap() { abort(); }
inline float* SharedMemory() { return emulator::shared; }
inline float Exchange(float value, int distance) { return emulator::Gather(value)[ThreadIndex() % 32 ^ distance]; }
inline float FastExp(float x) { return expf(x); }
inline float FromBits(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned BitsOf(float x) { return __builtin_bit_cast(unsigned, x); }
inline float WidenF16(unsigned short bits) { return emulator::Widen(emulator::Type::kF16, bits); }
void EndCopyGroup();
bool IsAnyInBlock(bool holds);

template <int kBytes>
void StartCopy(void* to, const void* from, bool is_there) {
  emulator::StartCopy(to, from, kBytes, is_there);
}

template <int kLeft>
void AwaitCopies() {
  emulator::AwaitCopies(kLeft);
}

inline void LoadMatrices(const float* row, float (&x)[4]) {
  if (reinterpret_cast<uintptr_t>(row) % 16 != 0) abort();
  const float* const* rows = emulator::Gather(row);
  for (int i = 0; i < 4; i++) x[i] = rows[8 * i + ThreadIndex() % 32 / 4][ThreadIndex() % 4];
}

inline void LoadTransposed(const void* row, unsigned (&pairs)[4]) {
  if (reinterpret_cast<uintptr_t>(row) % 16 != 0) abort();
  const uint16_t* const* rows = emulator::Gather(static_cast<const uint16_t*>(row)) + ThreadIndex() % 4 * 2;
  const int column = ThreadIndex() % 32 / 4;
  for (int i = 0; i < 4; i++) pairs[i] = rows[8 * i][column] | unsigned(rows[8 * i + 1][column]) << 16;
}

#define RT_DEFINE_PRECISION(name)                                                             \
  inline void Multiply##name(float(&sums)[4], const unsigned(&a)[4], const unsigned(&b)[2]) { \
    emulator::Multiply(emulator::Type::k##name, sums, a, b);                                  \
  }                                                                                           \
  inline unsigned Pack##name(float low, float high) {                                         \
    constexpr auto kType = emulator::Type::k##name;                                           \
    return emulator::Narrow(kType, low) | emulator::Narrow(kType, high) << 16;                \
  }
RT_DEFINE_PRECISION(Tf32)
RT_DEFINE_PRECISION(F16)
RT_DEFINE_PRECISION(Bf16)

void MultiplyI8(int (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]);
