import type { CallFrame, HostFunction } from "@rt/vm/kit";
import type { BufferView } from "../api/buffer-view.ts";
import type { HalDevice } from "../core/device.ts";

/** Gets the tensors of a program's `trace` operations, borrowed. */
export type TensorTrace = (key: string, views: readonly BufferView[]) => void;

/** What the `hal` module keeps for each context. */
export interface HalState {
  readonly devices: readonly HalDevice[];
  readonly trace: TensorTrace | undefined;
}

export type HalFunction = HostFunction<HalState>;

type Call<Arguments extends unknown[]> = (state: HalState, frame: CallFrame, ...args: Arguments) => unknown;

export function define<Arguments extends unknown[]>(
  name: string,
  signature: string,
  call: Call<Arguments>,
): HalFunction {
  return { name, signature, call: call as unknown as HalFunction["call"] };
}

/** For a function that may return a `Suspension`. */
export function defineWaiting<Arguments extends unknown[]>(
  name: string,
  signature: string,
  call: Call<Arguments>,
): HalFunction {
  return { ...define(name, signature, call), suspends: true };
}
