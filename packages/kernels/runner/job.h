// One dispatch of a kernel, as job.ts writes it to the runner's standard input.
#pragma once

#include <cstdint>
#include <vector>

#include "instruction_sets.h"

namespace rt::kernels {

struct Job {
  struct Header {
    char symbol[64];
    uint64_t groups, threads, tensor_count, scalar_count;
  };
  struct TensorSize {
    uint64_t element_bytes, bytes;
  };

  // Runs the workgroups from `first` up to `end`. Returns whether all succeeded.
  bool Run(const std::vector<char*>& data, uint64_t first, uint64_t end) const;

  Header header;
  rt_kernel kernel;
  std::vector<uint64_t> scalars;
  std::vector<TensorSize> tensors;
};

// Ends the process where the input is cut short.
void ReadInput(void* to, size_t bytes);

// Reads the contents of each tensor, runs the job, and writes a word that is 1 for success, and then the result.
void Check(const Job& job);

// Runs the job on made-up contents, and prints its best seconds, and the processor's best FLOP/s on as many threads.
void Time(const Job& job, const InstructionSet& set, double seconds, double cold_bytes);

}  // namespace rt::kernels
