import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryStatistics, type Resource } from "@rt/base";
import {
  type CommandBuffer,
  Device,
  type DeviceBuffer,
  type DeviceOptions,
  type Driver,
  type Executable,
  type ExecuteOptions,
  Fence,
} from "../index.ts";

/** The device that the suite tests. */
export interface ConformanceTarget {
  readonly driver: Driver;
  /** What follows `://` in the device's URI. */
  readonly path?: string;
  readonly options?: DeviceOptions;
  /** `KERNEL_SOURCE`, compiled for the device. */
  readonly executable?: { readonly format: string; readonly bytes: Uint8Array };
}

/** Test bodies by what they show. */
export type Cases = Readonly<Record<string, (trial: Trial) => Promise<void> | void>>;

/** Far longer than any case takes, so that a lost signal is a failure and not a hang. */
const PATIENCE_MILLISECONDS = 60_000;

/** Bytes that differ from their neighbours, and from those of another seed. */
export function sampleBytes(length: number, seed: number = 1): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let index = 0; index < length; index++) bytes[index] = Math.imul(index + seed, 0x9e3779b1) >>> 24;
  return bytes;
}

export function assertBytes(actual: Uint8Array, expected: ArrayLike<number>): void {
  assert.equal(actual.length, expected.length, "the number of bytes");
  if (Buffer.compare(actual, expected instanceof Uint8Array ? expected : Uint8Array.from(expected)) === 0) return;
  const at = actual.findIndex((byte, index) => byte !== expected[index]);
  assert.fail(`byte ${at} of ${actual.length} is ${actual[at]}, but should be ${expected[at]}`);
}

export function readWords(buffer: DeviceBuffer): number[] {
  return Array.from(new Int32Array(buffer.readSync().slice().buffer));
}

export function reached(fence: Fence): Promise<void> {
  return fence.wait({ timeout: PATIENCE_MILLISECONDS });
}

/** Gives work that wrongly ignores its wait the time to show itself. */
export async function assertPending(fence: Fence): Promise<void> {
  await assert.rejects(fence.wait({ timeout: 5 }), { code: "DEADLINE_EXCEEDED" });
}

/** One case's device, and all that it makes. */
export class Trial {
  readonly device: Device;
  readonly #target: ConformanceTarget;
  readonly #owned: Resource[] = [];

  private constructor(target: ConformanceTarget) {
    this.#target = target;
    this.device = this.openDevice();
  }

  /** Also fails where the case leaves a native object behind. */
  static async run(target: ConformanceTarget, body: Cases[string]): Promise<void> {
    const before = memoryStatistics().liveObjects;
    const trial = new Trial(target);
    try {
      await body(trial);
    } finally {
      for (const resource of trial.#owned.reverse()) resource.dispose();
    }
    // A queue lets go of its work just after it signals.
    for (let waited = 0; memoryStatistics().liveObjects > before && waited < 5000; waited++) await sleep(1);
    assert.ok(memoryStatistics().liveObjects <= before, "native objects outlive all references to them");
  }

  own<T extends Resource>(resource: T): T {
    this.#owned.push(resource);
    return resource;
  }

  openDevice(): Device {
    const { driver, path, options } = this.#target;
    return this.own(Device.open(driver, path, options));
  }

  buffer(content: ArrayBufferView, device: Device = this.device): DeviceBuffer {
    const buffer = this.own(device.allocate(content.byteLength));
    buffer.write(content);
    return buffer;
  }

  zeros(byteLength: number, device: Device = this.device): DeviceBuffer {
    return this.buffer(new Uint8Array(byteLength), device);
  }

  fence(): Fence {
    return this.own(Fence.create());
  }

  commands(device: Device = this.device): CommandBuffer {
    return this.own(device.createCommandBuffer());
  }

  get kernels(): NonNullable<ConformanceTarget["executable"]> {
    assert.ok(this.#target.executable, "this case needs the target's executable");
    return this.#target.executable;
  }

  executable(device: Device = this.device): Executable {
    return this.own(device.loadExecutable(this.kernels.format, this.kernels.bytes));
  }

  /** Returns the fence that the commands signal. */
  submit(commands: CommandBuffer, options: ExecuteOptions = {}, device: Device = this.device): Fence {
    const signal = options.signal ?? this.fence();
    device.execute(commands, { ...options, signal });
    return signal;
  }

  /** Finalizes the commands, and runs them to their end. */
  async finish(commands: CommandBuffer, options?: ExecuteOptions): Promise<void> {
    await reached(this.submit(commands.finalize(), options));
  }
}
