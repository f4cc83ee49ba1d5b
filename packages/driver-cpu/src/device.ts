import { createHostChannel, type OptionValues, readOptions, RtError, Slot, splitHostChannel } from "@rt/hal/driver";
import type { DeviceInfo, Driver, DriverDevice, ExecutableSource } from "@rt/hal/driver";
import { ARCHITECTURE, findFormat, FORMAT_NAMES, loadExecutable } from "./formats.ts";
import { processorName, usableThreads } from "./machine-linux.ts";
import { addon } from "./native.ts";
import { CPU_OPTIONS, DEFAULT_SPIN_MICROSECONDS, MAX_THREADS } from "./options.ts";
import { addPlugin } from "./plugins.ts";

type Options = OptionValues<typeof CPU_OPTIONS>;

let features: ReadonlyMap<string, boolean> | undefined;
let modelName: string | undefined;

function describeDevice(driver: string): DeviceInfo {
  return {
    uri: `${driver}://`,
    // Reading it takes milliseconds on a large machine.
    get name(): string {
      return (modelName ??= processorName());
    },
    architecture: ARCHITECTURE,
  };
}

class CpuDevice implements DriverDevice {
  readonly id: string;
  readonly info: DeviceInfo;
  readonly slot: Slot;
  readonly executableFormats: readonly string[] = FORMAT_NAMES;
  readonly createChannel = createHostChannel;
  readonly splitChannel = splitHostChannel;
  readonly #threads: number;

  constructor(id: string, threads: number, options: Options) {
    const spinNanoseconds = 1000 * (options.task_worker_spin_us ?? DEFAULT_SPIN_MICROSECONDS);
    this.id = id;
    this.info = describeDevice(id);
    this.#threads = threads;
    this.slot = Slot.take();
    try {
      addon().openDevice(this.slot.id, threads, spinNanoseconds, options.denormals === "keep");
      for (const plugin of options.executable_plugin ?? []) addPlugin(this.slot, plugin);
    } catch (error) {
      this.slot.free();
      throw error;
    }
  }

  query(category: string, key: string): number | undefined {
    if (category === "hal.device" && key === "concurrency") return 1;
    if (category === "hal.dispatch" && key === "concurrency") return this.#threads;
    if (category === "hal.executable.format") return Number(findFormat(key) !== undefined);
    if (category !== "hal.cpu") return undefined;
    const isPresent = (features ??= new Map(Object.entries(addon().features()))).get(key);
    return isPresent === undefined ? undefined : Number(isPresent);
  }

  loadExecutable(source: ExecutableSource, slot: Slot): void {
    loadExecutable(this.slot, source, slot);
  }
}

/** They are local-task's, so local-sync takes any value. */
const NO_THREAD_OPTIONS = { task_topology_group_count: undefined, task_topology_max_group_count: undefined };

function cpuDriver(name: string, summary: string, threadsFor?: (options: Options) => number): Driver {
  return {
    name,
    summary,
    options: CPU_OPTIONS,
    compileTarget: "cpu",
    listDevices: () => [describeDevice(name)],
    open(path, given) {
      if (path !== "" && path !== "0") {
        throw new RtError("NOT_FOUND", `there is no device ${name}://${path}; this driver has one, named ${name}`);
      }
      const options = readOptions(CPU_OPTIONS, threadsFor ? given : { ...given, ...NO_THREAD_OPTIONS });
      return new CpuDevice(name, threadsFor?.(options) ?? 1, options);
    },
  };
}

/** Runs each call's kernels on one thread. */
export const localSync: Driver = cpuDriver("local-sync", "The CPU, one kernel at a time on one thread");

/** Shares each dispatch among the threads of the process's pool. */
export const localTask: Driver = cpuDriver("local-task", "The CPU, with a pool of threads", (options) => {
  const machineThreads = usableThreads();
  addon().setCapacity(machineThreads);
  return (
    options.task_topology_group_count ||
    Math.min(machineThreads, options.task_topology_max_group_count ?? MAX_THREADS, MAX_THREADS)
  );
});
