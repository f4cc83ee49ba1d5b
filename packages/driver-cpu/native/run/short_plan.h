// A reusable plan whose commands are all too short to share, laid out so that a dispatch costs little more than a call.
#pragma once

#include <vector>

#include "run/tiles.h"

namespace rt::cpu {

class ShortPlan {
 public:
  ShortPlan(const Device& device, const rt_plan& plan);
  ShortPlan(const ShortPlan&) = delete;

  Status Run(const Device& device, const rt_run& run);

 private:
  // Of all the plan's bindings. The steps point into them.
  std::vector<void*> pointers_;
  std::vector<size_t> lengths_;
  std::vector<Step> steps_;
};

}  // namespace rt::cpu
