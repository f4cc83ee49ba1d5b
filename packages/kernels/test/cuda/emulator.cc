// Runs blocks of CUDA threads on one thread of a CPU. A warp goes on until it meets a barrier of the block, and a copy
// lands only when it is awaited, so a missing barrier or wait gives a wrong result.
#include "emulator.h"

#include <setjmp.h>
#include <ucontext.h>

#include <cstdio>
#include <deque>

namespace emulator {

int thread, block;
float* shared;

namespace {

enum State { kRunning, kAtWarpBarrier, kAtBlockBarrier, kEnded };

struct Copy {
  void* to;
  const void* from;
  int length, group;
};

struct Thread {
  jmp_buf place;
  bool is_started;
  State state;
  std::deque<Copy> copies;
  int groups;
  char stack[32 << 10];
} threads[1024];

jmp_buf scheduler;
const std::function<void()>* body;

void Require(bool holds, const char* problem) {
  if (holds) return;
  fprintf(stderr, "thread %d of block %d: %s\n", thread, block, problem);
  abort();
}

void Pause(State state) {
  threads[thread].state = state;
  if (!_setjmp(threads[thread].place)) _longjmp(scheduler, 1);
}

void RunBodies() {
  for (;; Pause(kEnded)) {
    (*body)();
    Require(threads[thread].copies.empty(), "it ends with a copy under way");
  }
}

// ucontext only starts a thread, as it makes a system call on each switch.
void Resume() {
  Thread& own = threads[thread];
  if (_setjmp(scheduler)) return;
  if (own.is_started) _longjmp(own.place, 1);
  own.is_started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {own.stack, 0, sizeof own.stack};
  makecontext(&context, RunBodies, 0);
  setcontext(&context);
}

// Gives whether the warp now waits for the block.
bool RunWarp(int first) {
  for (;;) {
    int counts[4] = {};
    for (thread = first; thread < first + 32; thread++) {
      if (threads[thread].state != kEnded) Resume();
      counts[threads[thread].state]++;
    }
    if (counts[kAtWarpBarrier] == 0) return counts[kAtBlockBarrier] > 0;
    Require(counts[kAtWarpBarrier] == 32, "only a part of its warp exchanges values");
  }
}

}  // namespace

void RunBlock(int index, int count, const std::function<void()>& kernel) {
  block = index, body = &kernel;
  for (int i = 0; i < count; i++) threads[i].state = kRunning;
  for (bool waits = true; waits;) {
    waits = false;
    // Either order of the warps hides half the races.
    for (int first = 0; first < count; first += 32) waits |= RunWarp(index % 2 ? count - 32 - first : first);
  }
}

void Sync(bool is_whole_block) { Pause(is_whole_block ? kAtBlockBarrier : kAtWarpBarrier); }

void StartCopy(void* to, const void* from, int length, bool is_there) {
  const auto bits = reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from);
  Require(bits % length == 0, "a copy is not aligned");
  memset(to, 0xff, length);
  threads[thread].copies.push_back({to, is_there ? from : nullptr, length, threads[thread].groups});
}

void AwaitCopies(int left) {
  Thread& own = threads[thread];
  for (; !own.copies.empty() && own.copies.front().group < own.groups - left; own.copies.pop_front()) {
    const auto [to, from, length, group] = own.copies.front();
    from ? memcpy(to, from, length) : memset(to, 0, length);
  }
}

float Widen(Type type, unsigned bits) {
  if (type == Type::kF16) return __builtin_bit_cast(_Float16, uint16_t(bits));
  return FromBits(type == Type::kTf32 ? bits & ~0x1fff : bits << 16);
}

unsigned Narrow(Type type, float x) {
  if (type == Type::kF16) return __builtin_bit_cast(uint16_t, _Float16(x));
  return x != x ? 0x7fff : (BitsOf(x) + 0x7fff + (BitsOf(x) >> 16 & 1)) >> 16;
}

// Lane 4g + t has rows g and g + 8 of a, column g of b, and columns 2t and 2t + 1 of the sums. Its registers hold the
// parts t and t + 4 of the depth, each of one element or of two.
void Multiply(Type type, float* sums, const unsigned* a, const unsigned* b) {
  struct Fragments {
    float a[4][2], b[2][2];
  } own = {};
  for (int half = 0; half < (type == Type::kTf32 ? 1 : 2); half++) {
    for (int i = 0; i < 4; i++) own.a[i][half] = Widen(type, a[i] >> 16 * half);
    for (int i = 0; i < 2; i++) own.b[i][half] = Widen(type, b[i] >> 16 * half);
  }
  const Fragments* lanes = Gather(own);
  for (int i = 0; i < 4; i++) {
    for (int part = 0; part < 8; part++) {
      const float* left = lanes[thread % 32 / 4 * 4 + part % 4].a[i / 2 + part / 4 * 2];
      const float* right = lanes[(thread % 4 * 2 + i % 2) * 4 + part % 4].b[part / 4];
      sums[i] += left[0] * right[0] + left[1] * right[1];
    }
  }
}

}  // namespace emulator

void EndCopyGroup() { emulator::threads[emulator::thread].groups++; }

bool IsAnyInBlock(bool holds) {
  static bool is_any;
  is_any = false;
  SyncBlock();
  is_any |= holds;
  SyncBlock();
  const bool found = is_any;
  SyncBlock();
  return found;
}

// As `Multiply`, with four elements in each part of the depth.
void MultiplyI8(int (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  struct Fragments {
    int8_t a[4][4], b[2][4];
  } own;
  memcpy(own.a, a, sizeof a), memcpy(own.b, b, sizeof b);
  const Fragments* lanes = emulator::Gather(own);
  for (int i = 0, lane = ThreadIndex() % 32; i < 4; i++) {
    for (int part = 0; part < 8; part++) {
      const int8_t* left = lanes[lane / 4 * 4 + part % 4].a[i / 2 + part / 4 * 2];
      const int8_t* right = lanes[(lane % 4 * 2 + i % 2) * 4 + part % 4].b[part / 4];
      for (int k = 0; k < 4; k++) sums[i] += left[k] * right[k];
    }
  }
}
