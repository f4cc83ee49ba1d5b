// Usage: rt_kernel_runner check SET, or rt_kernel_runner time SET SECONDS COLD_BYTES, with jobs on standard input.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "job.h"

namespace rt::kernels {

void ReadInput(void* to, size_t bytes) {
  if (bytes == 0 || fread(to, bytes, 1, stdin) == 1) return;
  fputs("a job is cut short\n", stderr);
  exit(2);
}

bool Job::Run(const std::vector<char*>& data, uint64_t first, uint64_t end) const {
  // Any offset but 0 shows whether the kernel counts it in elements.
  constexpr uint64_t kOffset = 3;
  uint64_t words[64];
  size_t count = 0;
  for (size_t i = 0; i < tensors.size(); i++) {
    words[count++] = reinterpret_cast<uintptr_t>(data[i]) - kOffset * tensors[i].element_bytes;
    words[count++] = kOffset;
  }
  for (const uint64_t scalar : scalars) words[count++] = scalar;
  words[count + 1] = header.groups;
  rt_kernel_context context = {static_cast<uint32_t>(header.threads)};
  for (words[count] = first; words[count] < end; words[count]++) {
    if (kernel(words, &context, nullptr) != 0) return false;
  }
  return true;
}

}  // namespace rt::kernels

int main(int count, char** arguments) {
  using namespace rt::kernels;
  const bool is_check = count == 3 && strcmp(arguments[1], "check") == 0;
  const bool is_time = count == 5 && strcmp(arguments[1], "time") == 0;
  const InstructionSet* set = is_check || is_time ? FindInstructionSet(arguments[2]) : nullptr;
  if (!set) {
    fputs("expected check SET or time SET SECONDS COLD_BYTES, with a set that this processor has\n", stderr);
    return 2;
  }
  for (Job job; fread(&job.header, sizeof job.header, 1, stdin) == 1;) {
    job.kernel = set->find(set, job.header.symbol);
    if (!job.kernel) {
      fprintf(stderr, "there is no kernel %s\n", job.header.symbol);
      return 2;
    }
    job.scalars.resize(job.header.scalar_count);
    job.tensors.resize(job.header.tensor_count);
    ReadInput(job.scalars.data(), job.scalars.size() * sizeof job.scalars[0]);
    ReadInput(job.tensors.data(), job.tensors.size() * sizeof job.tensors[0]);
    is_check ? Check(job) : Time(job, *set, atof(arguments[3]), atof(arguments[4]));
  }
}
