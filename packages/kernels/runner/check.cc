#include <pthread.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

#include "job.h"

namespace rt::kernels {
namespace {

// Memory of an exact size. Without AddressSanitizer, a page that faults lies against its start or its end.
class Buffer {
 public:
#if defined(__SANITIZE_ADDRESS__)
  Buffer(size_t bytes, bool) : data(static_cast<char*>(malloc(bytes))) {}
  void Free() { free(data); }
#else
  Buffer(size_t bytes, bool guards_start) : size_((bytes + kPage - 1) / kPage * kPage + 2 * kPage) {
    mapping_ = static_cast<char*>(mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + kPage, size_ - 2 * kPage, PROT_READ | PROT_WRITE);
    data = guards_start ? mapping_ + kPage : mapping_ + size_ - kPage - bytes;
  }
  void Free() { munmap(mapping_, size_); }
#endif

  char* data;

 private:
  static constexpr size_t kPage = 64 << 10;
  size_t size_ = 0;
  char* mapping_ = nullptr;
};

// Every other workgroup. Two of these run at once, in opposite orders.
struct Half {
  static void* Run(void* self) {
    auto& [job, data, parity, has_succeeded] = *static_cast<Half*>(self);
    for (uint64_t i = 0; i < job.header.groups; i++) {
      const uint64_t group = parity ? job.header.groups - 1 - i : i;
      if (group % 2 == parity) has_succeeded &= job.Run(data, group, group + 1);
    }
    return nullptr;
  }

  const Job& job;
  const std::vector<char*>& data;
  uint64_t parity;
  bool has_succeeded = true;
};

}  // namespace

void Check(const Job& job) {
  static unsigned checks = 0;
  const bool guards_start = ++checks % 4 == 0;
  std::vector<Buffer> buffers;
  std::vector<char*> data;
  for (const Job::TensorSize& tensor : job.tensors) {
    data.push_back(buffers.emplace_back(tensor.bytes, guards_start).data);
    ReadInput(data.back(), tensor.bytes);
  }

  // All that rt/kernels.h lets a kernel count on.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 4 << 20);
  pthread_attr_setguardsize(&attributes, 8 << 20);
  Half halves[2] = {{job, data, 0}, {job, data, 1}};
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) {
    if (pthread_create(&threads[i], &attributes, Half::Run, &halves[i]) != 0) abort();
  }
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);

  const uint32_t has_succeeded = halves[0].has_succeeded && halves[1].has_succeeded;
  fwrite(&has_succeeded, sizeof has_succeeded, 1, stdout);
  fwrite(data.back(), 1, job.tensors.back().bytes, stdout);
  fflush(stdout);
  for (Buffer& buffer : buffers) buffer.Free();
}

}  // namespace rt::kernels
