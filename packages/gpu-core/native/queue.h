// Puts runs on a GPU's one stream, so that they take effect in the order of issue.
#pragma once

#include "flights.h"
#include "graph_cache.h"
#include "steps.h"
#include "transfers.h"

namespace rt::gpu {

struct QueueOptions {
  bool uses_graphs;
  // Waits after each command, so that a fault is known to be that command's.
  bool is_blocking;
};

// Its callers have entered the GPU, but for `IsQuick`. rt/driver.h says which calls may overlap.
class Queue {
 public:
  Queue(const rt_device* device, const Gpu& gpu, Transfers& transfers, QueueOptions options);
  ~Queue();

  Status Open();

  bool IsQuick(const rt_run& run, uint64_t nanoseconds) const;
  Status Issue(rt_run* run);
  Status Finish(rt_run* run, uint64_t nanoseconds, bool* ended);

  void ForgetKernels(uint64_t first_serial, uint64_t last_serial) { graphs_.ForgetKernels(first_serial, last_serial); }

 private:
  Status Start(Flight& flight);
  Status EnqueueSegments(Flight& flight);
  Status EnqueueOneByOne(Flight& flight);
  Status EnqueueStep(Flight& flight, const Step& step);
  Status EnqueueCollectives(const Flight& flight, std::span<const Step> steps);
  Status ReadGrid(const rt_binding& counts, uint64_t* grid);
  Status Drain(Flight& flight, const rt_command* culprit = nullptr);

  const rt_device* device_;
  const Gpu& gpu_;
  Transfers& transfers_;
  QueueOptions options_;
  Stream stream_ = nullptr;
  Flights flights_;
  GraphCache graphs_;

  // Of the run being issued.
  StepList list_;
  // Whether another issue of its plan should take about as long as this one.
  bool is_typical_ = false;
};

}  // namespace rt::gpu
