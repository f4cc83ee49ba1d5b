// Text that a signal handler can build: no allocation, no locks, no stdio.
#pragma once

#include <cstdint>
#include <string_view>

namespace rt::tools {

// What does not fit is dropped.
class Line {
 public:
  Line& Add(std::string_view text) {
    size_ += text.copy(text_ + size_, sizeof text_ - size_);
    return *this;
  }

  Line& AddNumber(uint64_t value, unsigned radix = 10) {
    if (value >= radix) AddNumber(value / radix, radix);
    return Add({&"0123456789abcdef"[value % radix], 1});
  }

  Line& AddHex(uint64_t value) { return Add("0x").AddNumber(value, 16); }

  std::string_view view() const { return {text_, size_}; }

 private:
  char text_[768];
  size_t size_ = 0;
};

}  // namespace rt::tools
