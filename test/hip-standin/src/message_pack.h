// Reads MessagePack, the encoding of a code object's metadata.
#pragma once

#include <string>
#include <vector>

#include "call.h"

namespace standin {

struct Packed {
  uint64_t number = 0;
  std::string text;
  std::vector<Packed> items;  // for a map: key, value, key, value

  // An absent key gives an empty value.
  const Packed& operator[](const char* key) const {
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      if (items[i].text == key) return items[i + 1];
    }
    static const Packed* absent = new Packed;
    return *absent;
  }
};

class Unpacker {
 public:
  Unpacker(const uint8_t* bytes, size_t size) : next_(bytes), left_(size) {}

  Packed Read() {
    const uint8_t tag = *Take(1);
    if (tag < 0x80) return Number(tag);
    if (tag < 0x90) return Items(2 * (tag & 0xf));
    if (tag < 0xa0) return Items(tag & 0xf);
    if (tag < 0xc0) return Text(tag & 0x1f);
    if (tag == 0xc0 || tag == 0xc2 || tag == 0xc3) return Number(tag & 1);
    if (tag >= 0xcc && tag <= 0xd3) return Number(BigEndian(1 << (tag & 3)));
    if (tag >= 0xd9 && tag <= 0xdb) return Text(BigEndian(1 << (tag - 0xd9)));
    if (tag == 0xdc || tag == 0xdd) return Items(BigEndian(2 << (tag & 1)));
    if (tag == 0xde || tag == 0xdf) return Items(2 * BigEndian(2 << (tag & 1)));
    if (tag >= 0xe0) return Number(static_cast<int8_t>(tag));
    Refuse(hipErrorInvalidImage);
  }

 private:
  const uint8_t* Take(size_t count) {
    if (count > left_) Refuse(hipErrorInvalidImage);
    left_ -= count;
    next_ += count;
    return next_ - count;
  }

  uint64_t BigEndian(int width) {
    uint64_t value = 0;
    while (width-- > 0) value = value << 8 | *Take(1);
    return value;
  }

  static Packed Number(uint64_t value) { return {value, {}, {}}; }

  Packed Text(size_t length) { return {0, std::string(reinterpret_cast<const char*>(Take(length)), length), {}}; }

  Packed Items(size_t count) {
    Packed list;
    while (count-- > 0) list.items.push_back(Read());
    return list;
  }

  const uint8_t* next_;
  size_t left_;
};

}  // namespace standin
