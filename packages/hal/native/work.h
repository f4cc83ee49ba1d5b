// What a queue operation does. It holds all that it touches, its binding table too, until `Release`.
#pragma once

#include "plan.h"
#include "recorder.h"

namespace rt::hal {

// As src/core/queue.ts numbers them.
enum class WorkKind { kBarrier, kAlloca, kDealloca, kTurn, kExecute };

inline constexpr uint64_t kForever = UINT64_MAX;

// One thread uses it at a time, and never under the scheduler's lock. It does not move, as drivers point into it.
class Work : private rt_profiler {
 public:
  Work() = default;
  Work(const Work&) = delete;
  ~Work() { Release(); }

  // Reads the plan and its table, and checks them.
  Status Decode(Device* device, BlockReader& reader);
  // For a kind other than kExecute, after a `Decode` that found no plan.
  Status SetKind(WorkKind kind, Allocation* buffer);
  // `cancelled` must outlive the work.
  void SetLimits(const uint32_t* cancelled, uint64_t deadline);
  // How long the thread that submits the work can be held up by it.
  void SetSpareTime(uint64_t nanoseconds) { spare_time_ = nanoseconds; }
  void SetRecorder(std::shared_ptr<Recorder> recorder);

  WorkKind kind() const { return kind_; }
  bool has_collectives() const { return plan_ && !plan_->channels.empty(); }

  // Pins the memory, or commits it. It may be called again after a failure.
  Status Prepare();
  // After `Prepare`. Such work starts only when the device's earlier work has ended, and ends within `Issue`.
  bool needs_host() const { return needs_host_; }
  // After `Prepare`. Whether the submitting thread may issue it, and need not leave it to the queue's.
  bool FitsInSpareTime() const;
  Status Issue();
  // Waits about `nanoseconds` at most for issued work to end.
  Status Finish(uint64_t nanoseconds, bool* ended);
  void Release();

 private:
  Range RangeAt(uint32_t index) const;
  void ResolveBindings();
  void ResolveLocations();
  Status CheckBindingLimits() const;
  bool NeedsHost(const rt_command& command) const;
  Status RunWithHost();
  Status RunPart(uint32_t begin, uint32_t end);
  Status End();
  void Record(const rt_command& command, uint32_t lane, uint64_t start, uint64_t end) const;

  WorkKind kind_ = WorkKind::kBarrier;
  Ref<Device> device_;
  Ref<Allocation> buffer_;
  Ref<Plan> plan_;
  std::vector<Range> sources_;
  std::vector<Ref<Allocation>> table_;
  // How many of the sources are pinned.
  size_t pinned_ = 0;
  std::vector<rt_binding> resolved_sources_;
  std::vector<rt_binding> bindings_;
  std::vector<rt_location> locations_;
  rt_run run_{};
  uint64_t spare_time_ = 0;
  bool needs_host_ = false;
  bool is_on_device_ = false;
  std::shared_ptr<Recorder> recorder_;
  uint64_t id_ = 0;
  uint64_t start_ = 0;
};

}  // namespace rt::hal
