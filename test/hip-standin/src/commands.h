// Copies, fills and launches, as streams and graphs both hold them.
#pragma once

#include "stream.h"

namespace standin {

// Checks its pointers and handles against what is live now, and gives the work to do on a device. A graph's are checked
// again at each launch.
using Command = std::function<Work(int device, bool in_graph)>;

Command CopyCommand(void* target, const void* source, size_t length, hipMemcpyKind kind);
Command FillCommand(void* target, uint32_t value, size_t element_size, size_t count);
// Reads the arguments now.
Command LaunchCommand(const hipKernelNodeParams& launch);

inline Mark Submit(hipHandle stream_handle, const Command& command) {
  const std::shared_ptr<Stream> stream = FindStream(stream_handle);
  return stream->Enqueue(command(stream->device, false));
}

}  // namespace standin
