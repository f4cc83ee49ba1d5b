// The kernel `dataCheck` of ../src/cuda/data-check.ts.
#pragma once

#include "quad.cuh"

template <int kThreads, int kPerThread, typename Arguments>
RT_DEVICE void DataCheck(const Arguments& a) {
  bool fails = false;
  RT_UNROLL for (int i = 0; i < kPerThread; i++) {
    const Offset at = (Offset(BlockIndex()) * kPerThread + i) * kThreads + ThreadIndex();
    fails |= at < a.count && a.is_wrong[at] != 0;
  }
  if (!IsAnyInBlock(fails)) return;
  auto* report = reinterpret_cast<signed char*>(Offset(a.report_high) << 32 | unsigned(a.report_low));
  // Another runtime leaves the address 0, and has no gentler way to fail.
  if (!report) Trap();
  for (int i = ThreadIndex(); i < a.failure_length; i += kThreads) report[i] = a.failure[i];
}
