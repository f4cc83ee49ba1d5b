#include "graph.h"

namespace standin {
namespace {

std::vector<size_t> ShuffledOrder(const std::vector<Step>& steps) {
  std::vector<std::vector<size_t>> dependents(steps.size());
  std::vector<size_t> unmet(steps.size());
  std::vector<size_t> ready;
  for (size_t index = 0; index < steps.size(); ++index) {
    unmet[index] = steps[index].dependencies.size();
    if (unmet[index] == 0) ready.push_back(index);
    for (const size_t dependency : steps[index].dependencies) dependents[dependency].push_back(index);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    std::swap(ready[RandomBelow(ready.size())], ready.back());
    order.push_back(ready.back());
    ready.pop_back();
    for (const size_t dependent : dependents[order.back()]) {
      if (--unmet[dependent] == 0) ready.push_back(dependent);
    }
  }
  return order;
}

}  // namespace

void LaunchGraph(const std::shared_ptr<ExecutableGraph>& graph, Stream& stream) {
  // All is checked before any of it is queued.
  std::vector<Work> pieces;
  for (const size_t index : ShuffledOrder(graph->steps)) {
    if (const Command& command = graph->steps[index].command) pieces.push_back(command(stream.device, true));
  }
  for (Work& piece : pieces) {
    piece.uses.push_back(graph);
    stream.Enqueue(std::move(piece));
  }
}

}  // namespace standin
