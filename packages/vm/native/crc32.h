// The CRC-32 of zip files, sixteen bytes at a step.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace rt::vm {

inline constexpr size_t kCrcStep = 16;

// Table `n` has the remainder of each byte that is followed by `n` zero bytes.
inline constexpr auto kCrcTables = [] {
  constexpr uint32_t kReversedPolynomial = 0xedb88320;
  std::array<std::array<uint32_t, 256>, kCrcStep> tables{};
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; bit++) remainder = (remainder >> 1) ^ (remainder & 1 ? kReversedPolynomial : 0);
      table[byte] = remainder;
    }
  }
  return tables;
}();

inline uint32_t Crc32(std::span<const uint8_t> bytes) {
  uint32_t state = ~uint32_t{0};
  for (; bytes.size() >= kCrcStep; bytes = bytes.subspan(kCrcStep)) {
    uint32_t next = 0;
#pragma GCC unroll 16
    for (size_t index = kCrcStep; index-- > 0;) {
      const uint8_t byte = bytes[index] ^ (index < sizeof state ? state >> (8 * index) : 0);
      next ^= kCrcTables[kCrcStep - 1 - index][byte];
    }
    state = next;
  }
  for (const uint8_t byte : bytes) state = kCrcTables[0][(state ^ byte) & 0xff] ^ (state >> 8);
  return ~state;
}

}  // namespace rt::vm
