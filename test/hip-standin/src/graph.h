#pragma once

#include "commands.h"

namespace standin {

enum class NodeKind { kEmpty, kKernel, kCopy, kFill };

struct Step {
  NodeKind kind;
  Command command;
  std::vector<size_t> dependencies;
};

struct Graph : Object {
  static constexpr const char* kKind = "graph";
  std::vector<Step> steps;
  std::vector<hipHandle> nodes;
};

struct Node : Object {
  static constexpr const char* kKind = "graph node";
  hipHandle graph;
  size_t index;
};

struct ExecutableGraph : Object, Usable {
  static constexpr const char* kKind = "executable graph";
  hipHandle graph;
  std::vector<Step> steps;
};

// Runs the steps in a random one of the orders that their dependencies allow, so that a missing edge shows.
void LaunchGraph(const std::shared_ptr<ExecutableGraph>& graph, Stream& stream);

}  // namespace standin
