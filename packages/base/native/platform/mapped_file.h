// Files as memory. One that is cut short while mapped reads as zeros, and says so when asked.
#pragma once

#include "rt/object.h"

namespace rt {

// A writable mapping is private: no write reaches the file.
Status MapFile(const char* path, bool is_writable, Ref<rt_bytes>* bytes);

// A read-only mapping of the file that `original` maps, whatever has become of its path.
Status RemapFile(rt_bytes* original, Ref<rt_bytes>* bytes);

}  // namespace rt
