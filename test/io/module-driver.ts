import { borrow } from "@rt/base/internal";
import { NO_LIMITS } from "@rt/base/internal";
import { Device } from "@rt/hal";
import { HalBuffer, type HalDevice, HalFence, NO_CALL, waitAsync } from "@rt/hal/internal";
import { type Parameters, parametersModule, type ParametersModuleOptions } from "@rt/io";
import { type CallFrame, type HostModule, Suspension, VmBuffer, type VmList } from "@rt/vm/kit";

export type SpanOf = readonly [name: string, parameterOffset: number, bufferOffset: number, length: number];

export interface Request {
  readonly scope?: string;
  readonly wait?: HalFence;
  /** With one, the call does not wait for its work. */
  readonly signal?: HalFence;
  readonly frame?: Partial<CallFrame>;
  readonly mutable?: boolean;
}

const DEVICE_LOCAL = 48;
const IMMUTABLE = 1 << 19;

function vmBytes(view: ArrayBufferView): VmBuffer {
  return new VmBuffer(new Uint8Array(view.buffer, view.byteOffset, view.byteLength), false);
}

function tablesOf(spans: readonly SpanOf[]): VmBuffer[] {
  let end = 0;
  const lengths = spans.map(([name]) => Buffer.byteLength(name));
  const keys = Uint32Array.from(lengths.flatMap((length) => [(end += length) - length, length]));
  const ranges = BigUint64Array.from(spans.flatMap(([, ...numbers]) => numbers.map(BigInt)));
  return [keys, Buffer.from(spans.map(([name]) => name).join("")), ranges].map(vmBytes);
}

/** Calls `io_parameters` as one context's program would, with any spans and fences. It frees what it hands out. */
export class ModuleDriver implements Disposable {
  private readonly device: HalDevice;
  private readonly module: HostModule;
  private readonly state: unknown;
  private readonly blocking: boolean;
  private readonly owned: { release(): void }[] = [];

  constructor(
    device: Device,
    parameters: Parameters | undefined,
    blocking: boolean,
    options?: ParametersModuleOptions,
  ) {
    this.device = borrow<HalDevice>(device, Device, "device");
    this.module = parametersModule(parameters, options);
    this.state = this.module.createState();
    this.blocking = blocking;
  }

  buffer(bytes: Uint8Array): HalBuffer {
    return this.own(HalBuffer.copyOf(this.device, bytes));
  }

  fence(): HalFence {
    return this.own(HalFence.create());
  }

  async load(spans: readonly SpanOf[], request: Request = {}): Promise<HalBuffer[]> {
    const args = [scopeOf(request), -1, DEVICE_LOCAL, request.mutable ? 0 : IMMUTABLE, ...tablesOf(spans)];
    const list = (await this.call("load", args, request)) as VmList;
    return spans.map((_, index) => list.getRef(index) as HalBuffer);
  }

  async gather(spans: readonly SpanOf[], target: HalBuffer, request: Request = {}): Promise<void> {
    await this.call("gather", [scopeOf(request), target, ...tablesOf(spans)], request);
  }

  async scatter(spans: readonly SpanOf[], source: HalBuffer, request: Request = {}): Promise<void> {
    await this.call("scatter", [source, scopeOf(request), ...tablesOf(spans)], request);
  }

  async call(name: string, args: readonly unknown[], request: Request): Promise<unknown> {
    const { wait = null, signal = this.fence() } = request;
    const frame = { ...NO_CALL, blocking: this.blocking, ...request.frame };
    const entry = this.module.functions.find((each) => each.name === name);
    const returned = entry?.call(this.state, frame, ...([this.device, -1, wait, signal, ...args] as never[]));
    const result: unknown = returned instanceof Suspension ? await returned.result : returned;
    if (result) this.own(result as VmList);
    if (!request.signal) await waitAsync(signal, NO_LIMITS);
    return result;
  }

  private own<T extends { release(): void }>(object: T): T {
    this.owned.push(object);
    return object;
  }

  [Symbol.dispose](): void {
    for (const object of this.owned) object.release();
    this.module.destroyState?.(this.state);
  }
}

function scopeOf({ scope }: Request): VmBuffer | null {
  return scope === undefined ? null : vmBytes(Buffer.from(scope));
}

export function contentOf(buffer: HalBuffer, offset: number = 0, length: number = buffer.byteLength): Uint8Array {
  const bytes = new Uint8Array(length);
  buffer.read(offset, bytes);
  return bytes;
}
