// A run's commands, turned into the few operations that GPUs have.
#pragma once

#include <span>
#include <vector>

#include "executable.h"
#include "gpu.h"

namespace rt::gpu {

enum class StepKind : uint8_t {
  // A graph can hold these.
  kLaunch,  // words: the grid, then the kernel's arguments
  kFill,    // words: address, value, count
  kCopy,    // words: target, source, length
  // These go on the stream.
  kPeerCopy,  // words as for kCopy
  kCollective,
  // For this the host waits until the stream is empty, and reads the grid.
  kIndirectLaunch,  // words as for kLaunch
};

// What cannot be changed in a graph's node.
struct StepShape {
  // A launch's kernel serial, a fill's element size, or which ends of a copy are pinned.
  uint64_t detail;
  StepKind kind;
  bool follows_barrier;

  bool operator==(const StepShape&) const = default;
};

struct Step {
  StepShape shape;
  // Its part of the list's words, which hold all that can be changed in a node.
  uint32_t first_word;
  uint32_t word_count;
  const rt_command* command;
  const Kernel* kernel;

  bool fits_graph() const { return shape.kind <= StepKind::kCopy; }
};

// A data check that fails writes a status code, a message and a NUL, in this many bytes at most.
inline constexpr uint32_t kReportLength = 1024;

// One list serves run after run, so the steady state allocates nothing.
class StepList {
 public:
  Status Lower(const rt_device* device, const rt_run& run);

  std::span<const Step> steps() const { return steps_; }
  uint64_t* words(const Step& step) { return &words_[step.first_word]; }
  std::span<const uint64_t> words(std::span<const Step> steps) const;
  // The words of a step that are addresses.
  std::span<const uint64_t> addresses(const Step& step) const;

  // Bytes that the steps copy from, and room for reports. They must be put in pinned memory before the steps run.
  std::span<const uint8_t> payload() const { return payload_; }
  void PlacePayload(uint64_t address);
  // Where in the payload each data check reports.
  std::span<const uint32_t> reports() const { return reports_; }

  // Calls `use` with the step's Launch, Fill or Copy.
  template <typename Use>
  Result Visit(const Step& step, Use use) {
    const uint64_t* word = words(step);
    if (step.kernel) return use(LaunchOf(step));
    if (step.shape.kind != StepKind::kFill) return use(Copy{word[0], word[1], word[2]});
    return use(Fill{word[0], static_cast<uint32_t>(word[1]), static_cast<uint32_t>(step.shape.detail), word[2]});
  }

 private:
  Launch LaunchOf(const Step& step);
  void Add(StepKind kind, uint64_t detail, std::initializer_list<uint64_t> words);
  void AddFill(const rt_binding& target, uint64_t pattern, uint32_t pattern_length);
  void AddUpdate(const rt_binding& target, const uint8_t* data, uint64_t length);
  void AddCopy(const rt_binding& source, const rt_binding& target);
  Status AddDispatch(const rt_binding* bindings);

  std::vector<Step> steps_;
  std::vector<uint64_t> words_;
  std::vector<uint8_t> payload_;
  // The words that hold an offset in the payload, until it has an address.
  std::vector<uint32_t> payload_words_;
  std::vector<uint32_t> reports_;
  // For each report, the first of the two words that take its address.
  std::vector<uint32_t> report_words_;
  std::vector<void*> argument_pointers_;

  // While lowering.
  const rt_device* device_ = nullptr;
  const rt_command* command_ = nullptr;
  bool follows_barrier_ = false;
};

// As in "kernel main_dispatch_0" or "a fill".
std::string NameOf(const rt_command& command);

}  // namespace rt::gpu
