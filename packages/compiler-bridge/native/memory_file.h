#pragma once

#include "rt/object.h"

namespace rt::bridge {

// A file in memory that the compiler writes, and that is then mapped with no copy. The compiler's own memory output
// would tie the bytes to its object, and may be read-only, which a write from JavaScript would find by crashing.
struct MemoryFile : rt_bytes {
  static constexpr uint32_t kKind = RT_KIND_BYTES;

  MemoryFile() : rt_bytes{} {}
  ~MemoryFile();

  // Creates the file. The caller owns `writer`.
  Status Open(int* writer);
  // Sets `data` and `size`, once all is written.
  Status Map();

 private:
  int descriptor_ = -1;
};

}  // namespace rt::bridge
