// Files as memory. One that is cut short while mapped reads as zeros, and says so when asked.
#pragma once

#include "rt/object.h"

namespace rt {

Status MapFile(const char* path, Ref<rt_bytes>* bytes);

// A new private mapping of the file that `original` maps, whatever has become of its path.
Status RemapFile(rt_bytes* original, Ref<rt_bytes>* bytes);

// For the signal handler. Where `address` lies in a mapped file, puts zeros there and notes the loss.
bool ReplaceLostFilePages(void* address);

}  // namespace rt
