// The kernel `reduce` of ../src/cuda/reduce.ts.
#pragma once

#include "quad.cuh"

enum Combiner { kAdd, kMultiply, kGreatest, kLeast };

template <typename Element>
RT_DEVICE Element Identity(int combiner) {
  if (combiner < kGreatest) return combiner == kMultiply;
  if constexpr (Element(0.5) != 0) {
    return combiner == kLeast ? Infinity() : -Infinity();
  } else {
    constexpr Element kLargest = ~0ull >> (65 - 8 * sizeof(Element));
    return combiner == kLeast ? kLargest : -kLargest - 1;
  }
}

template <typename Element>
RT_DEVICE Element Combine(int combiner, Element a, Element b) {
  if (combiner == kAdd) return a + b;
  if (combiner == kMultiply) return a * b;
  return b != b || (combiner == kGreatest ? b > a : b < a) ? b : a;
}

// `kSlices` threads share each result. `kAcross` neighbouring threads have neighbouring results, and so read together.
template <int kThreads, int kAcross, int kSlices, typename Element, typename Arguments>
RT_DEVICE void Reduce(const Arguments& a) {
  const int slice = ThreadIndex() / kAcross % kSlices;
  const Offset at = Offset(BlockIndex()) * (kThreads / kSlices) + ThreadIndex() / (kAcross * kSlices) * kAcross +
                    ThreadIndex() % kAcross;
  const bool is_there = at < Offset(a.outer) * a.inner;
  const Element* x = a.x + at / a.inner * a.length * a.inner + at % a.inner;
  Element result = Identity<Element>(a.combiner);
  const Element identity = result;
  // The loads of a round come first, so that they overlap.
  constexpr int kRound = 16;
  RT_NO_UNROLL for (Offset first = slice; first < (is_there ? a.length : 0); first += kRound * kSlices) {
    Element terms[kRound];
    RT_UNROLL for (int i = 0; i < kRound; i++) {
      terms[i] = first + i * kSlices < a.length ? x[(first + i * kSlices) * a.inner] : identity;
    }
    RT_UNROLL for (int i = 0; i < kRound; i++) result = Combine(a.combiner, result, terms[i]);
  }
  Element* const parts = reinterpret_cast<Element*>(SharedMemory()) + ThreadIndex();
  for (int half = kSlices / 2; half > 0; half /= 2) {
    if (slice >= half && slice < 2 * half) *parts = result;
    SyncBlock();
    if (slice < half) result = Combine(a.combiner, result, parts[half * kAcross]);
  }
  if (slice == 0 && is_there) a.y[at] = result;
}
