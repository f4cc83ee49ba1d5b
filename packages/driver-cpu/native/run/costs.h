// How long an executable's dispatches take, from measurements. All times are nanoseconds of one thread's work.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "rt/driver.h"

namespace rt::cpu {

// All that a dispatch's time depends on, but for the contents of its buffers.
struct DispatchShape {
  static DispatchShape Of(const rt_command& command, const rt_binding* bindings, const uint32_t count[3]);

  uint64_t hash;
  uint32_t ordinal;
  float workgroups;
  float bytes;
  // The sum of the constants, among which are dynamic sizes and loop counts.
  float constants;
};

struct Cost {
  // The first runs of a dispatch fault its pages in and find its code cold.
  static constexpr uint32_t kSettledSamples = 3;

  bool is_settled() const { return samples == kSettledSamples; }

  float nanoseconds;
  uint32_t samples;  // 0 for a guess
};

class CostTable {
 public:
  explicit CostTable(uint32_t export_count);

  Cost Estimate(const DispatchShape& shape) const;
  // A time that the dispatch is not expected to pass. Infinite where nothing is known.
  float Bound(const DispatchShape& shape) const;
  void Record(const DispatchShape& shape, Cost cost);
  // Has the dispatch measured again, and without a bound until then.
  void Doubt(const DispatchShape& shape);

 private:
  // The latest measurement of a kernel, from which shapes that were never seen are scaled.
  struct Latest {
    std::atomic<float> nanoseconds, workgroups, bytes, constants;
  };

  std::atomic<uint64_t>* Find(uint64_t hash) const;

  const uint32_t size_;
  // Each has 30 bits of a shape's hash, its count of samples, and its time.
  const std::unique_ptr<std::atomic<uint64_t>[]> entries_;
  const std::unique_ptr<Latest[]> latest_;
};

}  // namespace rt::cpu
