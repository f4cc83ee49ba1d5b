#include "run/costs.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace rt::cpu {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr uint32_t kWays = 8;
constexpr int kSamplesShift = 32;
constexpr int kTagShift = 34;
constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Large enough that a kernel's first dispatch is shared among threads: it may be the only one, and long.
constexpr float kUnknownWorkgroupNanoseconds = 20'000;

uint64_t Pack(uint64_t hash, Cost cost) {
  const uint64_t tag = hash >> kTagShift << kTagShift;
  return tag | uint64_t{cost.samples} << kSamplesShift | std::bit_cast<uint32_t>(cost.nanoseconds);
}

Cost Unpack(uint64_t entry) {
  return {std::bit_cast<float>(static_cast<uint32_t>(entry)), static_cast<uint32_t>(entry >> kSamplesShift) & 3};
}

float Growth(float now, const std::atomic<float>& before) { return std::max(1.0f, now / before.load(kRelaxed)); }

}  // namespace

DispatchShape DispatchShape::Of(const rt_command& command, const rt_binding* bindings, const uint32_t count[3]) {
  const auto& dispatch = command.dispatch;
  uint64_t hash = dispatch.ordinal;
  const auto mix = [&hash](uint64_t value) { hash = (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15; };
  mix(uint64_t{count[0]} << 32 | count[1]);
  mix(count[2]);
  // The sums start above 0, so that ratios of small ones stay near 1.
  int64_t bytes = 64, constants = 16;
  for (uint32_t i = 0; i < command.binding_count; i++) {
    mix(bindings[i].length);
    bytes += bindings[i].length;
  }
  for (uint32_t i = 0; i < dispatch.constant_count; i++) {
    mix(dispatch.constants[i]);
    constants += dispatch.constants[i];
  }
  // The top bit tells a used entry from an empty one.
  return {(hash ^ hash >> 32) | uint64_t{1} << 63, dispatch.ordinal, 1.0f * count[0] * count[1] * count[2],
          static_cast<float>(bytes), static_cast<float>(constants)};
}

CostTable::CostTable(uint32_t export_count)
    : size_(std::bit_ceil(std::clamp(export_count, 16u, 256u) * 128)),
      entries_(std::make_unique<std::atomic<uint64_t>[]>(size_)),
      latest_(std::make_unique<Latest[]>(export_count)) {}

std::atomic<uint64_t>* CostTable::Find(uint64_t hash) const {
  for (uint32_t way = 0; way < kWays; way++) {
    std::atomic<uint64_t>& entry = entries_[(hash ^ way) & (size_ - 1)];
    if ((entry.load(kRelaxed) ^ hash) >> kTagShift == 0) return &entry;
  }
  return nullptr;
}

Cost CostTable::Estimate(const DispatchShape& shape) const {
  if (const auto* entry = Find(shape.hash)) return Unpack(entry->load(kRelaxed));
  const Latest& latest = latest_[shape.ordinal];
  const float nanoseconds = latest.nanoseconds.load(kRelaxed);
  if (nanoseconds == 0) return {shape.workgroups * kUnknownWorkgroupNanoseconds, 0};
  const float scale =
      std::max(shape.workgroups / latest.workgroups.load(kRelaxed), shape.bytes / latest.bytes.load(kRelaxed));
  return {nanoseconds * scale, 0};
}

float CostTable::Bound(const DispatchShape& shape) const {
  if (const auto* entry = Find(shape.hash)) {
    const Cost cost = Unpack(entry->load(kRelaxed));
    return cost.samples > 0 ? cost.nanoseconds : kInfinity;
  }
  const Latest& latest = latest_[shape.ordinal];
  const float nanoseconds = latest.nanoseconds.load(kRelaxed);
  if (nanoseconds == 0) return kInfinity;
  return nanoseconds * Growth(shape.workgroups, latest.workgroups) * Growth(shape.bytes, latest.bytes) *
         Growth(shape.constants, latest.constants);
}

void CostTable::Record(const DispatchShape& shape, Cost cost) {
  std::atomic<uint64_t>* entry = Find(shape.hash);
  for (uint32_t way = 0; !entry && way < kWays; way++) {
    std::atomic<uint64_t>& candidate = entries_[(shape.hash ^ way) & (size_ - 1)];
    if (candidate.load(kRelaxed) == 0) entry = &candidate;
  }
  // In a full set, the time picks the way, so that two shapes do not keep pushing each other out.
  if (!entry) entry = &entries_[(shape.hash ^ static_cast<uint64_t>(cost.nanoseconds) % kWays) & (size_ - 1)];
  entry->store(Pack(shape.hash, cost), kRelaxed);

  Latest& latest = latest_[shape.ordinal];
  latest.workgroups.store(shape.workgroups, kRelaxed);
  latest.bytes.store(shape.bytes, kRelaxed);
  latest.constants.store(shape.constants, kRelaxed);
  latest.nanoseconds.store(std::max(cost.nanoseconds, 1.0f), kRelaxed);
}

void CostTable::Doubt(const DispatchShape& shape) {
  if (auto* entry = Find(shape.hash)) entry->fetch_and(~(uint64_t{3} << kSamplesShift), kRelaxed);
}

}  // namespace rt::cpu
