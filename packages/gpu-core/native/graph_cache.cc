#include "graph_cache.h"

#include <algorithm>

namespace rt::gpu {
namespace {

// Even one step starts sooner as a graph, but with fewer steps than this, changing a graph loses what it wins.
constexpr size_t kFewestStepsToChange = 3;
// The GPU starts on a short first segment while the host brings the graphs of the later ones up to date.
constexpr size_t kFirstSegmentSteps = 24;
constexpr size_t kSegmentSteps = 128;
constexpr size_t kMaxSegmentSteps = 512;

// A graph in flight is never changed, so runs that overlap need one each.
constexpr size_t kMaxGraphsForStrangers = 3;
constexpr size_t kMaxGraphsOfOneShape = 128;
constexpr size_t kMaxNodesOfOneShape = 4096;
constexpr int kMaxFailures = 4;
constexpr size_t kMaxEntries = 1024;
constexpr size_t kMaxNodes = 32768;
// Past this, sites share graphs. Their own would push out graphs in use, which every run would build again.
constexpr size_t kMaxNodesForSites = kMaxNodes / 2;
// A graph costs the vendor memory, however few nodes it has.
constexpr size_t kMinGraphWeight = 16;

uint64_t Mix(uint64_t hash, uint64_t value) { return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + value; }

uint64_t KeyOf(const Segment& segment) {
  uint64_t hash = segment.position;
  for (const Step& step : segment.steps) {
    const StepShape& shape = step.shape;
    hash = Mix(hash, shape.detail << 8 | static_cast<uint64_t>(shape.kind) << 1 | shape.follows_barrier);
  }
  return hash;
}

// Tells apart the places in a program that have one shape: by their addresses, or for a few steps by all their words.
uint64_t SiteOf(const StepList& list, std::span<const Step> steps) {
  uint64_t hash = 0;
  for (const Step& step : steps) {
    bool is_exact = steps.size() < kFewestStepsToChange;
    for (uint64_t word : is_exact ? list.words({&step, 1}) : list.addresses(step)) hash = Mix(hash, word);
  }
  return hash;
}

}  // namespace

size_t SegmentLength(std::span<const Step> steps, size_t position) {
  size_t enough = position == 0 ? kFirstSegmentSteps : kSegmentSteps;
  size_t most = std::min(steps.size(), kMaxSegmentSteps);
  size_t length = 0;
  while (length < most && steps[length].fits_graph()) {
    if (length >= enough && steps[length].shape.follows_barrier) break;
    length++;
  }
  return length;
}

size_t GraphCache::Entry::weight() const {
  return graphs.empty() ? shapes.size() : graphs.size() * std::max(shapes.size(), kMinGraphWeight);
}

Result GraphCache::Enqueue(StepList& list, const Segment& segment, Stream stream, Serials serials, Replay* replay) {
  *replay = Replay::kDeclined;
  if (segment.steps.empty()) return kSuccess;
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
  std::list<Variant>& graphs = entry.graphs;
  uint64_t site = SiteOf(list, steps);
  auto use = [&](std::list<Variant>::iterator graph) {
    graph->site = site;
    graphs.splice(graphs.end(), graphs, graph);
    return &*graph;
  };

  auto idle = graphs.end();
  bool has_own_graph = false;
  for (auto graph = graphs.begin(); graph != graphs.end(); ++graph) {
    if (graph->site != site) continue;
    if (graph->Matches(list.words(steps))) return use(graph);
    if (graph->IsIdle(ended_serial)) idle = graph;
    has_own_graph = true;
  }
  bool is_known = has_own_graph || WasSeenBefore(entry, site);
  if (!is_known && steps.size() < kFewestStepsToChange) return nullptr;
  bool has_room = graphs.size() < kMaxGraphsOfOneShape && entry.weight() < kMaxNodesOfOneShape &&
                  weight_ + entry.weight() < kMaxNodesForSites;
  bool deserves_graph = is_known && !has_own_graph && has_room;
  if (idle == graphs.end() && !deserves_graph) {
    idle = std::ranges::find_if(graphs, [&](const Graph& graph) { return graph.IsIdle(ended_serial); });
  }
  if (idle != graphs.end()) {
    if (idle->Update(list, steps) == kSuccess) return use(idle);
    graphs.erase(idle);
    entry.failures++;
  }

  if (entry.failures >= kMaxFailures || (!deserves_graph && graphs.size() >= kMaxGraphsForStrangers)) return nullptr;
  if (graphs.emplace_back(gpu_).Build(list, steps) == kSuccess) return use(std::prev(graphs.end()));
  graphs.pop_back();
  entry.failures++;
  return nullptr;
}

bool GraphCache::WasSeenBefore(Entry& entry, uint64_t site) {
  if (std::erase(entry.strangers, site) > 0) return true;
  if (entry.strangers.size() == kMaxGraphsOfOneShape) entry.strangers.pop_front();
  entry.strangers.push_back(site);
  return false;
}

void GraphCache::Trim(uint64_t ended_serial) {
  auto is_idle = [&](const Graph& graph) { return graph.IsIdle(ended_serial); };
  while (weight_ > kMaxNodes || entries_.size() > kMaxEntries) {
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
