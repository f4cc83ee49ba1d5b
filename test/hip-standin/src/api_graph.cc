// Building, updating and launching graphs.
#include <algorithm>

#include "graph.h"

namespace standin {
namespace {

size_t IndexIn(hipHandle graph, hipHandle node_handle) {
  const std::shared_ptr<Node> node = Find<Node>(node_handle);
  if (node->graph != graph) Misuse(hipErrorInvalidValue, "the node belongs to another graph");
  return node->index;
}

void AddNode(hipHandle* result, hipHandle graph_handle, const hipHandle* dependencies, size_t dependency_count,
             NodeKind kind, const Command& command) {
  const std::shared_ptr<Graph> graph = Find<Graph>(graph_handle);
  hipHandle& handle = Required(result);
  if (command) command(current_device, true);
  Step step = {kind, command, {}};
  for (size_t i = 0; i < dependency_count; ++i) {
    step.dependencies.push_back(IndexIn(graph_handle, (&Required(dependencies))[i]));
  }
  std::sort(step.dependencies.begin(), step.dependencies.end());
  if (std::adjacent_find(step.dependencies.begin(), step.dependencies.end()) != step.dependencies.end()) {
    Misuse(hipErrorInvalidValue, "a dependency is listed twice");
  }
  auto node = std::make_shared<Node>();
  node->graph = graph_handle;
  node->index = graph->steps.size();
  graph->steps.push_back(std::move(step));
  graph->nodes.push_back(handle = AddPart(node));
}

void UpdateNode(hipHandle executable_handle, hipHandle node, NodeKind kind, const Command& command) {
  const std::shared_ptr<ExecutableGraph> executable = Find<ExecutableGraph>(executable_handle);
  Step& step = executable->steps.at(IndexIn(executable->graph, node));
  if (step.kind != kind) Misuse(hipErrorInvalidValue, "the node is of another kind");
  command(executable->device, true);
  step.command = command;
}

Command FillNodeCommand(const hipMemsetParams& fill) {
  if (fill.width == 0) Misuse(hipErrorInvalidValue, "a fill node cannot be empty");
  if (fill.height != 1) Misuse(hipErrorNotSupported, "the stand-in fills one row only");
  return FillCommand(fill.dst, fill.value, fill.elementSize, fill.width);
}

Command CopyNodeCommand(void* target, const void* source, size_t length, hipMemcpyKind kind) {
  if (length == 0) Misuse(hipErrorInvalidValue, "a copy node cannot be empty");
  return CopyCommand(target, source, length, kind);
}

char* AddressOf(const HIP_MEMCPY3D::Side& side) {
  return (side.memoryType == hipMemoryTypeHost ? side.host : side.device) + side.xInBytes;
}

void Instantiate(hipHandle* result, hipHandle graph) {
  auto executable = std::make_shared<ExecutableGraph>();
  executable->graph = graph;
  executable->steps = Find<Graph>(graph)->steps;
  Publish(executable, result);
}

}  // namespace

HIP_API hipError_t hipGraphCreate(hipHandle* result, unsigned flags) {
  return Call(__func__, [&] {
    if (flags != 0) Misuse(hipErrorInvalidValue, "the flags must be 0");
    Publish(std::make_shared<Graph>(), result);
  });
}

HIP_API hipError_t hipGraphDestroy(hipHandle handle) {
  return Call(__func__, [&] {
    const std::shared_ptr<Graph> graph = Withdraw<Graph>(handle);
    for (hipHandle node : graph->nodes) objects.erase(node);
  });
}

HIP_API hipError_t hipGraphAddEmptyNode(hipHandle* node, hipHandle graph, const hipHandle* after, size_t count) {
  return Call(__func__, [&] { AddNode(node, graph, after, count, NodeKind::kEmpty, nullptr); });
}

HIP_API hipError_t hipGraphAddKernelNode(hipHandle* node, hipHandle graph, const hipHandle* after, size_t count,
                                         const hipKernelNodeParams* launch) {
  return Call(__func__,
              [&] { AddNode(node, graph, after, count, NodeKind::kKernel, LaunchCommand(Required(launch))); });
}

HIP_API hipError_t hipGraphAddMemsetNode(hipHandle* node, hipHandle graph, const hipHandle* after, size_t count,
                                         const hipMemsetParams* fill) {
  return Call(__func__, [&] { AddNode(node, graph, after, count, NodeKind::kFill, FillNodeCommand(Required(fill))); });
}

HIP_API hipError_t hipGraphAddMemcpyNode1D(hipHandle* node, hipHandle graph, const hipHandle* after, size_t count,
                                           void* target, const void* source, size_t length, hipMemcpyKind kind) {
  return Call(__func__, [&] {
    AddNode(node, graph, after, count, NodeKind::kCopy, CopyNodeCommand(target, source, length, kind));
  });
}

HIP_API hipError_t hipDrvGraphAddMemcpyNode(hipHandle* node, hipHandle graph, const hipHandle* after, size_t count,
                                            const HIP_MEMCPY3D* copy, hipHandle) {
  return Call(__func__, [&] {
    if (Required(copy).height != 1 || copy->depth != 1)
      Misuse(hipErrorNotSupported, "the stand-in copies one row only");
    AddNode(node, graph, after, count, NodeKind::kCopy,
            CopyNodeCommand(AddressOf(copy->target), AddressOf(copy->source), copy->widthInBytes, hipMemcpyDefault));
  });
}

HIP_API hipError_t hipGraphInstantiate(hipHandle* result, hipHandle graph, hipHandle*, char*, size_t) {
  return Call(__func__, [&] { Instantiate(result, graph); });
}

HIP_API hipError_t hipGraphInstantiateWithFlags(hipHandle* result, hipHandle graph, unsigned long long) {
  return Call(__func__, [&] { Instantiate(result, graph); });
}

HIP_API hipError_t hipGraphExecDestroy(hipHandle executable) {
  return Call(__func__, [&] { Withdraw<ExecutableGraph>(executable)->RequireIdle("an executable graph"); });
}

HIP_API hipError_t hipGraphExecKernelNodeSetParams(hipHandle executable, hipHandle node,
                                                   const hipKernelNodeParams* launch) {
  return Call(__func__, [&] { UpdateNode(executable, node, NodeKind::kKernel, LaunchCommand(Required(launch))); });
}

HIP_API hipError_t hipGraphExecMemsetNodeSetParams(hipHandle executable, hipHandle node, const hipMemsetParams* fill) {
  return Call(__func__, [&] { UpdateNode(executable, node, NodeKind::kFill, FillNodeCommand(Required(fill))); });
}

HIP_API hipError_t hipGraphExecMemcpyNodeSetParams1D(hipHandle executable, hipHandle node, void* target,
                                                     const void* source, size_t length, hipMemcpyKind kind) {
  return Call(__func__,
              [&] { UpdateNode(executable, node, NodeKind::kCopy, CopyNodeCommand(target, source, length, kind)); });
}

HIP_API hipError_t hipGraphLaunch(hipHandle executable_handle, hipHandle stream_handle) {
  return Call(__func__, [&] {
    const std::shared_ptr<ExecutableGraph> executable = Find<ExecutableGraph>(executable_handle);
    const std::shared_ptr<Stream> stream = FindStream(stream_handle);
    RequireDevice(*stream, current_device);
    RequireDevice(*executable, stream->device);
    LaunchGraph(executable, *stream);
  });
}

}  // namespace standin
