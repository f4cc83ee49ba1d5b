// Graphs for the step sequences that a device has seen more than once. They are found by shape, so one graph serves
// every plan that differs from it only in addresses, constants, lengths and grids. Where the same addresses
// come again, as those of one layer of a model do, they get a graph of their own, which then needs few changes.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "graph.h"

namespace rt::gpu {

// A stretch of a run that one graph can hold.
struct Segment {
  std::span<const Step> steps;
  // Where it starts in its run. Like stretches of one run, such as a model's layers, get a graph each.
  size_t position;
};

// How many of `steps` the next segment takes, or 0 where the first of them fits no graph.
size_t SegmentLength(std::span<const Step> steps, size_t position);

enum class Replay {
  kDone,
  // The caller must enqueue the steps itself. After kFirstSight, the next such segment will have a graph built.
  kFirstSight,
  kDeclined,
};

class GraphCache {
 public:
  explicit GraphCache(const Gpu& gpu) : gpu_(gpu) {}

  struct Serials {
    uint64_t current;  // of the run being issued
    uint64_t ended;    // of the last run known to have ended
  };
  Result Enqueue(StepList& list, const Segment& segment, Stream stream, Serials serials, Replay* replay);

  // Drops the graphs that launch a kernel with a serial in this range. No run may be using one. Any thread may call it.
  void ForgetKernels(uint64_t first_serial, uint64_t last_serial);

 private:
  struct Variant : Graph {
    using Graph::Graph;
    // The place in a program that it last served.
    uint64_t site = 0;
  };

  struct Entry {
    uint64_t key;
    std::vector<StepShape> shapes;
    // The least recently used comes first.
    std::list<Variant> graphs;
    // The last few sites that had no graph of their own.
    std::deque<uint64_t> strangers;
    int failures = 0;

    size_t weight() const;
  };

  Graph* GraphFor(Entry& entry, StepList& list, std::span<const Step> steps, uint64_t ended_serial);
  static bool WasSeenBefore(Entry& entry, uint64_t site);
  void Trim(uint64_t ended_serial);
  std::list<Entry>::iterator Erase(std::list<Entry>::iterator entry);

  const Gpu& gpu_;
  std::mutex mutex_;
  // The most recently used comes first.
  std::list<Entry> entries_;
  std::unordered_map<uint64_t, std::list<Entry>::iterator> by_key_;
  size_t weight_ = 0;
};

}  // namespace rt::gpu
