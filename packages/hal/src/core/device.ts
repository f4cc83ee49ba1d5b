import { invalidArgument, NO_SLOT, Slot } from "@rt/base/internal";
import { type I64, VmObject } from "@rt/vm/kit";
import type { DeviceOptions, Driver, DriverDevice } from "../driver-contract.ts";
import * as native from "../native.ts";
import { COMMON_OPTIONS, readOptions } from "../options.ts";
import { matchesPattern } from "./glob.ts";
import { NativeObject } from "./native-object.ts";

export interface DeviceStatistics {
  /** Bytes in buffers now, and at most. */
  readonly liveBytes: number;
  readonly peakBytes: number;
  /** Bytes in all buffers so far, and in those that have been freed. */
  readonly allocatedBytes: number;
  readonly freedBytes: number;
  readonly allocations: number;
  readonly frees: number;
  /** Free memory that the device keeps for reuse. */
  readonly pooledBytes: number;
}

/** In a container, an eighth of its memory at most. Node gives 0 or undefined where there is no limit. */
const DEFAULT_POOL_LIMIT = Math.min(512 * 2 ** 20, Math.floor((process.constrainedMemory() || Infinity) / 8));

/** Owns the buffers that belong to no device, and the pool that CPU devices may share. */
export const hostMemory: Slot = Slot.take();
native.createDevice(hostMemory.id, NO_SLOT, DEFAULT_POOL_LIMIT, NO_SLOT);

export function statisticsOf(deviceId: number): DeviceStatistics {
  const counts = native.deviceStatistics(deviceId);
  return { liveBytes: counts.allocatedBytes - counts.freedBytes, ...counts };
}

export class HalDevice extends NativeObject {
  readonly driver: DriverDevice;
  readonly compileTarget: Driver["compileTarget"];
  /** Its kernels can use any host memory, as a CPU's can. */
  readonly sharesHostMemory: boolean;
  /** It goes on working after it was given a plan, as a GPU does. */
  readonly isAsynchronous: boolean;
  /** Tells devices with one URI apart in a profile. */
  readonly serial: number;

  /** `sharesHostPool` is for a driver whose memory comes from @rt/base. The option `device_pool_limit` overrides it. */
  static open(driver: Driver, path: string, options: DeviceOptions, sharesHostPool: boolean = false): HalDevice {
    if (typeof driver?.open !== "function") throw invalidArgument("driver", "a Driver", driver);
    const poolLimit = readOptions(COMMON_OPTIONS, options).device_pool_limit;
    const opened = driver.open(path, options);
    try {
      // Another copy's number would name some other object here.
      if (!(opened.slot instanceof Slot)) throw invalidArgument(`the device of ${driver.name}`, "a Slot", opened.slot);
      const poolOwner = sharesHostPool && poolLimit === undefined ? hostMemory.id : NO_SLOT;
      return new HalDevice(opened, driver.compileTarget, poolLimit ?? DEFAULT_POOL_LIMIT, poolOwner);
    } catch (error) {
      opened.slot.free();
      throw error;
    }
  }

  private constructor(
    driver: DriverDevice,
    compileTarget: Driver["compileTarget"],
    poolLimit: number,
    poolOwner: number,
  ) {
    super(Slot.take());
    const traits = native.createDevice(this.id, driver.slot.id, poolLimit, poolOwner);
    this.driver = driver;
    this.compileTarget = compileTarget;
    this.sharesHostMemory = traits.sharesHostMemory;
    this.isAsynchronous = traits.isAsynchronous;
    this.serial = traits.serial;
  }

  override get typeName(): string {
    return "hal.device";
  }

  query(category: string, key: string): I64 | undefined {
    if (category === "hal.device.id") return Number(matchesPattern(this.driver.id, key));
    const answer = this.driver.query(category, key);
    if (answer === undefined && category === "hal.executable.format") {
      return Number(this.driver.executableFormats.some((format) => matchesPattern(format, key)));
    }
    return typeof answer === "bigint" && Number.isSafeInteger(Number(answer)) ? Number(answer) : answer;
  }

  protected override destroy(): void {
    super.destroy();
    this.driver.slot.free();
  }
}

/** Modules allocate through this second name for a device. */
export class HalAllocator extends VmObject {
  readonly device: HalDevice;

  constructor(device: HalDevice) {
    super();
    this.device = device.retain();
  }

  override get typeName(): string {
    return "hal.allocator";
  }

  protected override destroy(): void {
    this.device.release();
  }
}
