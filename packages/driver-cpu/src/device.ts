import { RtError } from "@rt/base";
import { Slot } from "@rt/base/internal";
import { createHostChannel, splitHostChannel } from "@rt/hal/internal";
import type { DeviceInfo, DeviceOptions, Driver, DriverDevice, ExecutableSource } from "@rt/hal/internal";
import { ARCHITECTURE, findFormat, FORMAT_NAMES, loadExecutable } from "./formats.ts";
import { processorName, usableThreads } from "./machine-linux.ts";
import { addon } from "./native.ts";
import { keepsDenormals, pluginPaths, spinNanoseconds, threadCount } from "./options.ts";
import { addPlugin } from "./plugins.ts";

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

  constructor(id: string, threads: number, options: DeviceOptions) {
    const settings = [threads, spinNanoseconds(options), keepsDenormals(options)] as const;
    const plugins = pluginPaths(options);
    this.id = id;
    this.info = describeDevice(id);
    this.#threads = threads;
    this.slot = Slot.take();
    try {
      addon().openDevice(this.slot.id, ...settings);
      for (const plugin of plugins) addPlugin(this.slot, plugin);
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

function cpuDriver(name: string, threadsFor: (options: DeviceOptions) => number): Driver {
  return {
    name,
    listDevices: () => [describeDevice(name)],
    open(path, options) {
      if (path !== "" && path !== "0") {
        throw new RtError("NOT_FOUND", `there is no device ${name}://${path}; this driver has one, named ${name}`);
      }
      return new CpuDevice(name, threadsFor(options), options);
    },
  };
}

/** Runs each call's kernels on one thread. */
export const localSync: Driver = cpuDriver("local-sync", () => 1);

/** Shares each dispatch among the threads of the process's pool. */
export const localTask: Driver = cpuDriver("local-task", (options) => {
  const machineThreads = usableThreads();
  addon().setCapacity(machineThreads);
  return threadCount(options, machineThreads);
});
