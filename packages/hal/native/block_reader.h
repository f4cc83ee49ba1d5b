// Reads the numbers that src/native.ts leaves in its block. Nothing in them can make it read out of bounds.
#pragma once

#include <cstring>
#include <span>

#include "rt/object.h"

namespace rt::hal {

// The length that stands for "up to the end".
inline constexpr uint64_t kWhole = UINT64_MAX;

class BlockReader {
 public:
  BlockReader(rt_base* base, std::span<const double> words) : base_(base), words_(words) {}

  // After a wrong word these give 0, and `Check` fails.
  double Number() { return at_ < words_.size() ? words_[at_++] : Reject(); }
  uint64_t Size() { return AsWhole(Number(), kMaxSize); }
  uint32_t Word() { return uint32_t(AsWhole(Number(), UINT32_MAX)); }
  bool Flag() { return Number() != 0; }
  uint64_t Length() {
    double length = Number();
    return length == -1 ? kWhole : AsWhole(length, kMaxSize);
  }
  // The length of a list whose items take `item_words` each.
  uint32_t Count(size_t item_words) {
    uint32_t count = Word();
    return count * item_words <= words_.size() - at_ ? count : Reject();
  }
  // A length, and that many bytes in whole words.
  std::span<const uint8_t> Bytes() {
    uint64_t length = Size();
    if ((length + 7) / 8 > words_.size() - at_) length = Reject();
    auto* bytes = reinterpret_cast<const uint8_t*>(words_.data() + at_);
    at_ += (length + 7) / 8;
    return {bytes, length};
  }

  // Borrows what a slot holds. Slot 0 gives null.
  template <typename T>
  T* Optional(uint32_t kind = T::kKind) {
    uint32_t slot = Word();
    rt_object* object = slot ? base_->slot_get(base_, slot) : nullptr;
    if (object && object->kind == kind) return reinterpret_cast<T*>(object);
    if (slot) Reject();
    return nullptr;
  }
  template <typename T>
  T* Required(uint32_t kind = T::kKind) {
    T* object = Optional<T>(kind);
    if (!object) Reject();
    return object;
  }

  Status Check() const {
    if (!rejected_) return nullptr;
    return Fail(RT_INVALID_ARGUMENT,
                "argument %zu of a native call is out of range, or is not a live object of its kind", rejected_);
  }

 private:
  static constexpr double kMaxSize = 9007199254740991;

  uint64_t AsWhole(double number, double most) { return number >= 0 && number <= most ? int64_t(number) : Reject(); }
  uint32_t Reject() {
    if (!rejected_) rejected_ = at_ ? at_ : 1;
    return 0;
  }

  rt_base* const base_;
  const std::span<const double> words_;
  size_t at_ = 0;
  size_t rejected_ = 0;
};

}  // namespace rt::hal
