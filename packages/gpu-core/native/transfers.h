// Copies between pageable host memory and a GPU, through a bounded amount of pinned memory.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "gpu.h"

namespace rt::gpu {

// Any thread that has entered the GPU may call it.
class Transfers {
 public:
  explicit Transfers(const Gpu& gpu);
  ~Transfers();

  Status Upload(uint64_t target, const uint8_t* source, uint64_t length);
  Status Download(uint8_t* target, uint64_t source, uint64_t length);

 private:
  class Lane;

  template <typename Work>
  Status WithLane(uint64_t length, Work work);

  const Gpu& gpu_;
  std::mutex mutex_;
  std::condition_variable lane_freed_;
  std::vector<std::unique_ptr<Lane>> idle_lanes_;
  int busy_lanes_ = 0;
};

}  // namespace rt::gpu
