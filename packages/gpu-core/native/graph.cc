#include "graph.h"

#include <algorithm>

namespace rt::gpu {
namespace {

// Past this many nodes before a barrier, those after it wait for one empty node, which keeps the edges few.
constexpr size_t kMaxDirectEdges = 4;

}  // namespace

Graph::~Graph() { Clear(); }

void Graph::Clear() {
  if (instance_) gpu_.vendor().DestroyInstance(std::exchange(instance_, nullptr));
  if (template_) gpu_.vendor().DestroyGraph(std::exchange(template_, nullptr));
  nodes_.clear();
  update_count_ = 0;
}

Result Graph::Build(StepList& list, std::span<const Step> steps) {
  const Vendor& vendor = gpu_.vendor();
  Clear();
  memory_epoch_ = Gpu::MemoryEpoch();
  if (Result result = vendor.CreateGraph(&template_)) return result;
  std::vector<GraphNode> before_barrier, since_barrier;
  for (const Step& step : steps) {
    GraphNode node;
    if (step.shape.follows_barrier) {
      before_barrier = std::exchange(since_barrier, {});
      if (before_barrier.size() > kMaxDirectEdges) {
        if (Result result = vendor.AddJoin({gpu_.context(), template_, before_barrier}, &node)) return result;
        before_barrier = {node};
      }
    }
    NodePlace place = {gpu_.context(), template_, before_barrier};
    auto add = [&](const auto& operation) { return vendor.AddNode(place, operation, &node); };
    if (Result result = list.Visit(step, add)) return result;
    nodes_.push_back(node);
    since_barrier.push_back(node);
    has_memory_nodes_ |= !step.kernel;
  }
  std::span<const uint64_t> words = list.words(steps);
  words_.assign(words.begin(), words.end());
  GraphInstance instance;
  if (Result result = vendor.Instantiate(template_, &instance)) return result;
  instance_ = instance;
  return kSuccess;
}

bool Graph::Matches(std::span<const uint64_t> words) const {
  return !HasStaleMemory() && std::ranges::equal(words, words_);
}

Result Graph::Update(StepList& list, std::span<const Step> steps) {
  if (++update_count_ > gpu_.vendor().MostUpdates()) return Build(list, steps);
  uint64_t epoch = Gpu::MemoryEpoch();
  bool is_memory_stale = std::exchange(memory_epoch_, epoch) != epoch;
  uint64_t* held = words_.data();
  for (size_t i = 0; i < steps.size(); held += steps[i++].word_count) {
    const Step& step = steps[i];
    const uint64_t* wanted = list.words(step);
    if (std::equal(wanted, wanted + step.word_count, held) && (step.kernel || !is_memory_stale)) continue;
    NodeOfInstance node = {gpu_.context(), instance_, nodes_[i]};
    auto update = [&](const auto& operation) { return gpu_.vendor().UpdateNode(node, operation); };
    if (Result result = list.Visit(step, update)) return result;
    std::copy_n(wanted, step.word_count, held);
  }
  return kSuccess;
}

Result Graph::Enqueue(Stream stream, uint64_t run_serial) {
  last_run_serial_ = run_serial;
  return gpu_.vendor().LaunchGraph(instance_, stream);
}

}  // namespace rt::gpu
