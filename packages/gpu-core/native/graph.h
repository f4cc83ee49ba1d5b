#pragma once

#include <span>
#include <vector>

#include "gpu.h"
#include "steps.h"

namespace rt::gpu {

// Steps as one of the vendor's executable graphs. Steps with no barrier between them may run at once.
class Graph {
 public:
  explicit Graph(const Gpu& gpu) : gpu_(gpu) {}
  Graph(const Graph&) = delete;
  ~Graph();

  Result Build(StepList& list, std::span<const Step> steps);

  // Whether it would do just what steps of its shape with these words do.
  bool Matches(std::span<const uint64_t> words) const;
  // Changes the nodes that differ from `steps`, which have its shape. It must be idle. A failure leaves it useless.
  Result Update(StepList& list, std::span<const Step> steps);

  Result Enqueue(Stream stream, uint64_t run_serial);
  bool IsIdle(uint64_t ended_serial) const { return last_run_serial_ <= ended_serial; }

 private:
  void Clear();
  // Vendors tie a fill or copy node to the allocation at its address, which a free may since have replaced.
  bool HasStaleMemory() const { return has_memory_nodes_ && memory_epoch_ != Gpu::MemoryEpoch(); }

  const Gpu& gpu_;
  GraphTemplate template_ = nullptr;
  GraphInstance instance_ = nullptr;
  std::vector<GraphNode> nodes_;
  std::vector<uint64_t> words_;
  bool has_memory_nodes_ = false;
  uint64_t memory_epoch_ = 0;
  uint64_t update_count_ = 0;
  uint64_t last_run_serial_ = 0;
};

}  // namespace rt::gpu
