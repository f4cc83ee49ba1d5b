import { borrow, checkList, inspectAs, invalidArgument } from "@rt/base/internal";
import { defineHandle } from "@rt/vm/internal";
import { Ref, VmBuffer } from "@rt/vm/kit";
import { HalBuffer, MemoryKind } from "../core/buffer.ts";
import { HalCommandBuffer } from "../core/command-buffer.ts";
import { type DeviceStatistics, HalDevice, statisticsOf } from "../core/device.ts";
import { HalExecutable } from "../core/executable.ts";
import type { HalFence } from "../core/fence.ts";
import { bytesOf } from "../core/host-copy.ts";
import { NO_CALL, type Submission, queueAlloca, queueBarrier, queueDealloca, queueExecute } from "../core/queue.ts";
import type { DeviceInfo, DeviceOptions, Driver } from "../driver-contract.ts";
import { trimPool } from "../native.ts";
import { DeviceBuffer } from "./buffer.ts";
import { type Binding, CommandBuffer, rangeOf } from "./command-buffer.ts";
import { Executable } from "./executable.ts";
import { Fence } from "./fence.ts";

/** Queued work starts once `wait` is reached. It signals `signal` when it ends, or fails it with the first cause. */
export interface QueueOptions {
  readonly wait?: Fence;
  readonly signal?: Fence;
}

export interface ExecuteOptions extends QueueOptions {
  /** The buffers that commands name by `index`. */
  readonly bindings?: readonly (Exclude<Binding, { index: number }> | null)[];
}

export interface AllocateOptions {
  /** Memory that the host can map on a GPU too, and that the GPU reaches more slowly. */
  readonly hostVisible?: boolean;
}

/** Of a binding table, and of an executable's constants. */
const MAX_LIST_LENGTH = 1 << 20;

function kindOf(options: AllocateOptions | undefined): MemoryKind {
  return options?.hostVisible ? MemoryKind.staging : MemoryKind.device;
}

/** A CPU or a GPU, with its memory and its queue. What was made from it keeps it open after `dispose()`. */
export class Device extends Ref<HalDevice> {
  /** `path` is what follows `://` in the device's URI. */
  static open(driver: Driver, path: string = "", options: DeviceOptions = {}): Device {
    if (typeof path !== "string") throw invalidArgument("path", "a string", path);
    return new Device(HalDevice.open(driver, path, { ...options }));
  }

  get info(): DeviceInfo {
    return { ...this.target.driver.info };
  }

  /** What its driver says to compile for. `compile` reads this. */
  get compileTarget(): Driver["compileTarget"] {
    return this.target.compileTarget;
  }

  statistics(): DeviceStatistics {
    return statisticsOf(this.target.id);
  }

  /** Gives the memory that it keeps for reuse back to the system. */
  trim(): void {
    trimPool(this.target.id);
  }

  /** The content is undefined. */
  allocate(byteLength: number, options?: AllocateOptions): DeviceBuffer {
    const kind = kindOf(options);
    return new DeviceBuffer(HalBuffer.allocate(this.target, byteLength, kind));
  }

  /** `format` is the compiler's name for it, such as `embedded-elf-x86_64`. Kernels are native code, and are trusted. */
  loadExecutable(format: string, data: ArrayBufferView, constants: readonly number[] = []): Executable {
    if (typeof format !== "string") throw invalidArgument("format", "a string", format);
    checkList("constants", constants, MAX_LIST_LENGTH);
    const source = {
      format,
      data: new VmBuffer(bytesOf(data, "data").slice(), false),
      constants: Uint32Array.from(constants),
    };
    return new Executable(new HalExecutable(this.target, source));
  }

  createCommandBuffer(): CommandBuffer {
    return new CommandBuffer(new HalCommandBuffer(this.target, true));
  }

  /** Queues finalized commands. Until they end, the queue holds all that they touch. */
  execute(commands: CommandBuffer, options?: ExecuteOptions): void {
    const bindings = options?.bindings ?? [];
    checkList("bindings", bindings, MAX_LIST_LENGTH);
    const table = Array.from(bindings).flatMap((binding) => {
      if (binding === null) return [null, 0, 0];
      const [buffer, , offset, length] = rangeOf(binding, "a binding");
      if (!buffer) throw invalidArgument("a binding", "a buffer, not an index", binding);
      return [buffer, offset, length];
    });
    const submission = this.submissionOf(options);
    queueExecute(submission, borrow<HalCommandBuffer>(commands, CommandBuffer, "commands"), table);
  }

  barrier(options?: QueueOptions): void {
    queueBarrier(this.submissionOf(options));
  }

  /** A buffer that commands can name at once, and that has memory from `signal` until its `dealloca`. */
  alloca(byteLength: number, options?: QueueOptions & AllocateOptions): DeviceBuffer {
    const kind = kindOf(options);
    return new DeviceBuffer(queueAlloca(this.submissionOf(options), byteLength, kind));
  }

  /** Gives back the memory of a buffer from `alloca`. Work that uses it later fails. */
  dealloca(buffer: DeviceBuffer, options?: QueueOptions): void {
    const submission = this.submissionOf(options);
    queueDealloca(submission, borrow<HalBuffer>(buffer, DeviceBuffer, "buffer"));
  }

  private submissionOf(options: QueueOptions | undefined): Submission {
    const { wait, signal } = options ?? {};
    return {
      device: this.target,
      wait: wait === undefined ? null : borrow<HalFence>(wait, Fence, "wait"),
      signal: signal === undefined ? null : borrow<HalFence>(signal, Fence, "signal"),
      frame: NO_CALL,
    };
  }
}

inspectAs(Device, ({ info }) => `${info.uri} (${info.name})`);

defineHandle(HalDevice, Device);
