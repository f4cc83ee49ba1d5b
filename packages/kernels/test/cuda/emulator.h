#pragma once

#include <sys/mman.h>

#include <cstdio>
#include <functional>
#include <utility>
#include <vector>

#include "device.cuh"

namespace emulator {

void RunBlock(int index, int threads, const std::function<void()>& kernel);

// Takes a word for each parameter.
using Entry = void (*)(const uint64_t*);

template <auto kKernel>
void Enter(const uint64_t* words) {
  [&]<typename... Parameters>(void (*)(Parameters...)) {
    [&]<size_t... kAt>(std::index_sequence<kAt...>) { kKernel(*reinterpret_cast<const Parameters*>(words + kAt)...); }
    (std::index_sequence_for<Parameters...>{});
  }(kKernel);
}

// Memory that ends at a page that faults.
struct Guarded {
  char *mapping, *data;
  size_t length, mapped;

  Guarded(size_t length, size_t alignment) : length(length), mapped((length >> 16 << 16) + (2 << 16)) {
    mapping = static_cast<char*>(mmap(nullptr, mapped + (1 << 16), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping, mapped, PROT_READ | PROT_WRITE);
    data = mapping + (mapped - length) / alignment * alignment;
  }
  void Free() const { munmap(mapping, mapped + (1 << 16)); }
};

// Reads jobs as cuda.test.ts writes them, and writes each one's result.
inline int Serve(const std::vector<Entry>& entries) {
  const auto read = [](void* to, size_t length) { return fread(to, 1, length, stdin) == length; };
  struct {
    uint64_t entry, blocks, threads, shared_bytes, tensors, scalars;
  } job;
  while (read(&job, sizeof job)) {
    std::vector<uint64_t> words(job.tensors + job.scalars);
    read(words.data(), 8 * words.size());
    std::vector<Guarded> tensors;
    for (size_t i = 0; i < job.tensors; i++) {
      const Guarded& tensor = tensors.emplace_back(words[i], 4);
      read(tensor.data, tensor.length);
      words[i] = reinterpret_cast<uint64_t>(tensor.data);
    }
    const Guarded memory(job.shared_bytes, 16);
    shared = reinterpret_cast<float*>(memory.data);
    for (uint64_t index = 0; index < job.blocks; index++) {
      memset(memory.data, 0xff, memory.length);
      RunBlock(index, job.threads, [&] { entries[job.entry](words.data()); });
    }
    fwrite(tensors.back().data, 1, tensors.back().length, stdout);
    fflush(stdout);
    for (const Guarded& each : tensors) each.Free();
    memory.Free();
  }
  return 0;
}

}  // namespace emulator
