#include "graph_cache.h"

#include <algorithm>

namespace rt::gpu {
namespace {

static size_t Knob(const char* name, size_t fallback) { return getenv(name) ? atoi(getenv(name)) : fallback; }
// Fewer steps are quicker to enqueue one by one.
const size_t kFewestSteps = Knob("RT_X_FEWEST", 3);
// The GPU starts on a short first segment while the host brings the graphs of the later ones up to date.
const size_t kFirstSegmentSteps = Knob("RT_X_FIRST", 24);
const size_t kSegmentSteps = Knob("RT_X_SEGMENT", 128);
constexpr size_t kMostSegmentSteps = 512;

// A graph in flight is never changed, so runs that overlap need one each.
constexpr size_t kMostGraphsOfOneShape = 3;
constexpr int kMostFailures = 4;
constexpr size_t kMostEntries = 1024;
constexpr size_t kMostNodes = 32768;

uint64_t KeyOf(const Segment& segment) {
  uint64_t hash = segment.position;
  for (const Step& step : segment.steps) {
    uint64_t shape = step.shape.detail << 8 | static_cast<uint64_t>(step.shape.kind) << 1 | step.shape.follows_barrier;
    hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + shape;
  }
  return hash;
}

}  // namespace

size_t SegmentLength(std::span<const Step> steps, size_t position) {
  size_t enough = position == 0 ? kFirstSegmentSteps : kSegmentSteps;
  size_t most = std::min(steps.size(), kMostSegmentSteps);
  size_t length = 0;
  while (length < most && steps[length].fits_graph()) {
    if (length >= enough && steps[length].shape.follows_barrier) break;
    length++;
  }
  return length;
}

Result GraphCache::Enqueue(StepList& list, const Segment& segment, Stream stream, Serials serials, Replay* replay) {
  *replay = Replay::kDeclined;
  if (segment.steps.size() < kFewestSteps) return kSuccess;
  uint64_t key = KeyOf(segment);
  std::lock_guard lock(mutex_);
  auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    Entry& entry = entries_.emplace_front();
    entry.key = key;
    for (const Step& step : segment.steps) entry.shapes.push_back(step.shape);
    by_key_[key] = entries_.begin();
    weight_ += entry.weight();
    Trim(serials.ended);
    *replay = Replay::kFirstSight;
    return kSuccess;
  }

  Entry& entry = *found->second;
  if (!std::ranges::equal(entry.shapes, segment.steps, {}, {}, &Step::shape)) return kSuccess;
  entries_.splice(entries_.begin(), entries_, found->second);
  weight_ -= entry.weight();
  Graph* graph = GraphFor(entry, list, segment.steps, serials.ended);
  weight_ += entry.weight();
  if (!graph) return kSuccess;
  *replay = Replay::kDone;
  Result result = graph->Enqueue(stream, serials.current);
  Trim(serials.ended);
  return result;
}

// Null where there can be none. A step that the vendor refuses then fails by itself, with its own name.
Graph* GraphCache::GraphFor(Entry& entry, StepList& list, std::span<const Step> steps, uint64_t ended_serial) {
  std::span<const uint64_t> words = list.words(steps);
  for (Graph& graph : entry.graphs) {
    if (graph.Matches(words)) return &graph;
  }
  auto idle = std::ranges::find_if(entry.graphs, [&](const Graph& graph) { return graph.IsIdle(ended_serial); });
  if (idle != entry.graphs.end()) {
    if (idle->Update(list, steps) == kSuccess) return &*idle;
    entry.graphs.erase(idle);
    entry.failures++;
  }
  if (entry.failures >= kMostFailures || entry.graphs.size() >= kMostGraphsOfOneShape) return nullptr;
  if (entry.graphs.emplace_back(gpu_).Build(list, steps) == kSuccess) return &entry.graphs.back();
  entry.graphs.pop_back();
  entry.failures++;
  return nullptr;
}

void GraphCache::Trim(uint64_t ended_serial) {
  auto is_idle = [&](const Graph& graph) { return graph.IsIdle(ended_serial); };
  while (weight_ > kMostNodes || entries_.size() > kMostEntries) {
    if (!std::ranges::all_of(entries_.back().graphs, is_idle)) return;
    Erase(std::prev(entries_.end()));
  }
}

void GraphCache::ForgetKernels(uint64_t first_serial, uint64_t last_serial) {
  auto launches_one = [&](const StepShape& shape) {
    return shape.kind == StepKind::kLaunch && shape.detail >= first_serial && shape.detail <= last_serial;
  };
  std::lock_guard lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry = std::ranges::any_of(entry->shapes, launches_one) ? Erase(entry) : std::next(entry);
  }
}

std::list<GraphCache::Entry>::iterator GraphCache::Erase(std::list<Entry>::iterator entry) {
  weight_ -= entry->weight();
  by_key_.erase(entry->key);
  return entries_.erase(entry);
}

}  // namespace rt::gpu
