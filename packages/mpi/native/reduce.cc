#include "reduce.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>

namespace rt::mpi {
namespace {

constexpr uint32_t kFloatInfinity = 0x7f800000;
constexpr uint32_t kFloatSign = 0x80000000;

// Drops the lowest bits, rounding to nearest and ties to even.
uint32_t ShiftRounding(uint32_t bits, int shift) {
  return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

struct Bfloat16 {
  Bfloat16() = default;
  explicit Bfloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    bits = value != value ? wide >> 16 | 0x40 : ShiftRounding(wide, 16);
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

struct Float16 {
  static constexpr uint32_t kInfinity = 0x7c00;
  static constexpr uint32_t kMinNormal = 0x400;
  static constexpr uint32_t kBiasDifference = (127 - 15) << 23;

  Float16() = default;
  explicit Float16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = wide & ~kFloatSign;
    if (magnitude > kFloatInfinity) {
      bits = kInfinity | 0x200;
    } else if (const auto positive = std::bit_cast<float>(magnitude); positive < 0x1p-14f) {
      // Just above 0.5, f32 has the spacing of f16's subnormals, so the addition does the rounding.
      bits = std::bit_cast<uint32_t>(positive + 0.5f) - std::bit_cast<uint32_t>(0.5f);
    } else {
      bits = std::min(ShiftRounding(magnitude - kBiasDifference, 13), kInfinity);
    }
    bits |= (wide & kFloatSign) >> 16;
  }
  explicit operator float() const {
    const uint32_t magnitude = bits & 0x7fff;
    uint32_t wide = (magnitude << 13) + kBiasDifference;
    if (magnitude >= kInfinity) wide |= kFloatInfinity;
    if (magnitude < kMinNormal) wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
    return std::bit_cast<float>(wide | (uint32_t{bits} << 16 & kFloatSign));
  }

  uint16_t bits;
};

struct Operands {
  std::span<const uint8_t* const> sources;
  uint8_t* target;
  uint64_t count;
};

template <typename Element, typename Total, bool kAverages = false, typename Combine>
void Fold(const Operands& operands, Combine combine) {
  constexpr uint64_t kBlockElements = 256;
  Element elements[kBlockElements] = {};
  Total totals[kBlockElements];
  for (uint64_t start = 0; start < operands.count; start += kBlockElements) {
    const uint64_t offset = start * sizeof(Element);
    const uint64_t length = std::min(kBlockElements, operands.count - start) * sizeof(Element);
    // The loops take whole blocks even at the end, since a fixed count lets the compiler vectorize them.
    memcpy(elements, operands.sources[0] + offset, length);
    for (uint64_t i = 0; i < kBlockElements; ++i) totals[i] = static_cast<Total>(elements[i]);
    for (const uint8_t* source : operands.sources.subspan(1)) {
      memcpy(elements, source + offset, length);
      for (uint64_t i = 0; i < kBlockElements; ++i) totals[i] = combine(totals[i], static_cast<Total>(elements[i]));
    }
    if constexpr (kAverages) {
      for (Total& total : totals) total /= static_cast<Total>(operands.sources.size());
    }
    for (uint64_t i = 0; i < kBlockElements; ++i) elements[i] = static_cast<Element>(totals[i]);
    memcpy(operands.target + offset, elements, length);
  }
}

// `Total` holds sums and products, `Compared` orders elements, and `Exact` holds a sum that is to be divided.
template <typename Element, typename Total, typename Compared = Total, typename Exact = Total>
void ReduceAs(Reduction reduction, const Operands& operands) {
  const auto add = [](auto a, auto b) { return a + b; };
  switch (reduction) {
    case Reduction::kNone:
    case Reduction::kSum:
      return Fold<Element, Total>(operands, add);
    case Reduction::kProduct:
      return Fold<Element, Total>(operands, [](Total a, Total b) { return a * b; });
    case Reduction::kMinimum:
      return Fold<Element, Compared>(operands, [](Compared a, Compared b) { return b < a || b != b ? b : a; });
    case Reduction::kMaximum:
      return Fold<Element, Compared>(operands, [](Compared a, Compared b) { return b > a || b != b ? b : a; });
    case Reduction::kAverage:
      return Fold<Element, Exact, true>(operands, add);
  }
}

template <typename Integer>
void ReduceIntegers(Reduction reduction, const Operands& operands) {
  constexpr bool kIsWide = sizeof(Integer) == 8;
  using Wrapping = std::conditional_t<kIsWide, uint64_t, uint32_t>;
  ReduceAs<Integer, Wrapping, Integer, std::conditional_t<kIsWide, __int128_t, int64_t>>(reduction, operands);
}

}  // namespace

void Reduce(Operation operation, std::span<const uint8_t* const> sources, uint8_t* target, uint64_t count) {
  // In the order of ElementType.
  constexpr void (*kReducers[])(Reduction, const Operands&) = {
      ReduceIntegers<int8_t>,   ReduceIntegers<uint8_t>,  ReduceIntegers<int16_t>,  ReduceIntegers<uint16_t>,
      ReduceIntegers<int32_t>,  ReduceIntegers<uint32_t>, ReduceIntegers<int64_t>,  ReduceIntegers<uint64_t>,
      ReduceAs<Float16, float>, ReduceAs<float, float>,   ReduceAs<double, double>, ReduceAs<Bfloat16, float>,
  };
  kReducers[static_cast<int>(operation.type)](operation.reduction, {sources, target, count});
}

}  // namespace rt::mpi
