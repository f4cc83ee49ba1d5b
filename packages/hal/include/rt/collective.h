// A collective's kind, reduction and element type, as the `hal` module numbers them.
#pragma once

#include <cstdint>
#include <string>

namespace rt::collective {

enum class Kind : uint8_t {
  kAllGather,
  kAllReduce,
  kAllToAll,
  kBroadcast,
  kReduce,
  kReduceScatter,
  kSend,
  kReceive,
  kSendReceive,
};
enum class Reduction : uint8_t { kNone, kSum, kProduct, kMinimum, kMaximum, kAverage };
enum class ElementType : uint8_t { kI8, kU8, kI16, kU16, kI32, kU32, kI64, kU64, kF16, kF32, kF64, kBf16 };

struct Operation {
  Kind kind;
  Reduction reduction;
  ElementType type;

  static Operation Unpack(uint32_t packed) {
    return {Kind(packed & 0xff), Reduction(packed >> 8 & 0xff), ElementType(packed >> 16 & 0xff)};
  }

  bool operator==(const Operation&) const = default;

  bool Reduces() const { return kind == Kind::kAllReduce || kind == Kind::kReduce || kind == Kind::kReduceScatter; }

  bool IsValid() const {
    return kind <= Kind::kSendReceive && reduction <= Reduction::kAverage && type <= ElementType::kBf16 &&
           (!Reduces() || reduction != Reduction::kNone);
  }

  uint64_t ElementSize() const {
    constexpr uint8_t kSizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8, 2};
    return kSizes[static_cast<int>(type)];
  }

  // Such as "all_reduce (sum) of 4 x f32".
  std::string Describe(uint64_t element_count) const {
    constexpr const char* kKinds[] = {"all_gather",     "all_reduce", "all_to_all", "broadcast", "reduce",
                                      "reduce_scatter", "send",       "recv",       "send_recv"};
    constexpr const char* kReductions[] = {"", " (sum)", " (product)", " (minimum)", " (maximum)", " (average)"};
    constexpr const char* kTypes[] = {"si8",  "ui8",  "si16", "ui16", "si32", "ui32",
                                      "si64", "ui64", "f16",  "f32",  "f64",  "bf16"};
    if (!IsValid()) return "an unknown collective";
    return std::string(kKinds[static_cast<int>(kind)]) + kReductions[static_cast<int>(reduction)] + " of " +
           std::to_string(element_count) + " x " + kTypes[static_cast<int>(type)];
  }
};

}  // namespace rt::collective
