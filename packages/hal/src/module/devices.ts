import { RtError } from "@rt/base";
import type { I64 } from "@rt/vm/kit";
import { HalAllocator } from "../core/device.ts";
import { HalExecutable } from "../core/executable.ts";
import { asBytes, asDevice, asExecutable, type RefArgument as R } from "./arguments.ts";
import { define, type HalFunction } from "./state.ts";

export function constantsOf(ref: R): Uint32Array {
  if (ref === null) return new Uint32Array(0);
  const { bytes } = asBytes(ref);
  if (bytes.byteLength % 4 === 0) return new Uint32Array(new Uint8Array(bytes).buffer);
  throw new RtError(
    "INVALID_ARGUMENT",
    `an executable's constants have 4 bytes each, but there are ${bytes.byteLength}`,
  );
}

export const deviceFunctions: readonly HalFunction[] = [
  define("devices.count", "v_i", ({ devices }) => devices.length),
  define("devices.get", "i_r", ({ devices }, _f, index: number) => devices[index]?.retain() ?? null),
  define("device.allocator", "r_r", (_s, _f, device: R) => new HalAllocator(asDevice(device))),
  define("device.query.i64", "rrr_iI", (_s, _f, device: R, category: R, key: R) => {
    const answer = asDevice(device).query(asBytes(category).text, asBytes(key).text);
    return answer === undefined ? [0, 0] : [1, answer];
  }),
  define("executable.create", "rIrrr_r", (_s, _f, device: R, _queues: I64, format: R, data: R, constants: R) => {
    const source = { format: asBytes(format).text, data: asBytes(data), constants: constantsOf(constants) };
    return new HalExecutable(asDevice(device), source);
  }),
  define("executable.lookup.function", "rr_I", (_s, _f, executable: R, name: R) =>
    asExecutable(executable).ordinalOf(asBytes(name).text),
  ),
];
