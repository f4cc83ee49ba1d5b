import type { ForeignFlags } from "./spec.ts";

function noted(reason: string, ...names: string[]): ForeignFlags {
  return { treatment: "noted", reason, defaults: Object.fromEntries(names.map((name) => [name, undefined])) };
}

function refused(reason: string, defaults: ForeignFlags["defaults"]): ForeignFlags {
  return { treatment: "refused", reason, defaults };
}

/** The flags that IREE's run, benchmark and check tools share, and that rt does not act on. */
export const FOREIGN_FLAGS: readonly ForeignFlags[] = [
  noted("small modules are read, and large ones mapped", "module_mode"),
  noted("every device has its own pool of memory", "device_allocator", "device_lead_allocator"),
  noted("a kernel gets the stack and local memory that it needs", "task_worker_stack_size", "task_worker_local_memory"),
  noted("a failure is always reported as an error", "task_abort_on_failure"),
  noted(
    "threads follow the affinity mask, which taskset and numactl set",
    "task_topology_mode",
    "task_topology_cpu_ids",
    "task_topology_nodes",
    "task_topology_performance_level",
    "task_topology_distribution",
    "task_topology_favor",
  ),
  noted(
    "the GPU drivers always queue their work, and allocate from a pool",
    "cuda_allow_inline_execution",
    "cuda_async_allocations",
    "hip_allow_inline_execution",
    "hip_async_allocations",
    "hip_async_caching",
  ),
  noted("--profile records a timeline", "cuda_tracing", "hip_tracing"),
  noted(
    "rt has no Vulkan driver",
    "vulkan_libvulkan_search_path",
    "vulkan_validation_layers",
    "vulkan_debug_utils",
    "vulkan_debug_verbosity",
    "vulkan_tracing",
    "vulkan_robust_buffer_access",
    "vulkan_sparse_binding",
    "vulkan_sparse_residency",
    "vulkan_buffer_device_addresses",
    "vulkan_dispatch_abi",
    "vulkan_cached_bda_replay_instances",
    "vulkan_cached_bda_replay_publication_bytes",
    "vulkan_retained_cached_bda_replay_instances",
    "vulkan_dedicated_compute_queue",
  ),
  refused("rt has no model of the CPU's topology", { task_topology_snapshot: "", dump_task_topologies: undefined }),
  refused("rt records no replays", {
    device_replay_output: "",
    device_replay_file_policy: "reference",
    device_replay_file_validation: "identity",
    agents_md: "false",
  }),
  refused("rt has its own profiler, --profile=FILE", {
    device_profiling_mode: "",
    device_profiling_output: "",
    device_profiling_filter_function: "",
    device_profiling_filter_command_buffer: "-1",
    device_profiling_filter_command_index: "-1",
    device_profiling_filter_physical_device: "-1",
    device_profiling_filter_queue: "-1",
    device_profiling_counter: undefined,
    device_profiling_flush_interval_ms: "0",
    device_capture_tool: "",
    device_capture_file: "",
    device_capture_label: "",
    instrument_file: "",
  }),
];
