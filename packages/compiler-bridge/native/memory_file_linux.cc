#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "memory_file.h"

namespace rt::bridge {
namespace {

Status Exhausted(const char* action) {
  return Fail(RT_RESOURCE_EXHAUSTED, "could not %s memory for the compiler's output: %s", action, strerror(errno));
}

}  // namespace

MemoryFile::~MemoryFile() {
  if (data) munmap(data, size);
  if (descriptor_ >= 0) close(descriptor_);
}

Status MemoryFile::Open(int* writer) {
  descriptor_ = memfd_create("rt-compiler-output", MFD_CLOEXEC);
  *writer = descriptor_ < 0 ? -1 : fcntl(descriptor_, F_DUPFD_CLOEXEC, 3);
  return *writer < 0 ? Exhausted("get") : nullptr;
}

Status MemoryFile::Map() {
  const off_t length = lseek(descriptor_, 0, SEEK_END);
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  if (mapping == MAP_FAILED) return Exhausted("map");
  close(std::exchange(descriptor_, -1));
  data = static_cast<uint8_t*>(mapping);
  size = length;
  return nullptr;
}

}  // namespace rt::bridge
