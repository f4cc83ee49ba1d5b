// Times one large product on rt's kernel, in the form that a module would choose.
import type { Device, Executable } from "@rt/hal";
import { cudaPlannerOf, type CudaProgram, type Launch, linear, type Precision } from "@rt/kernels/internal";
import { executeSync, NUMBERS } from "../../test/support/cuda.ts";
import { millisecondsOf, noise } from "./measure.ts";

/** As many as pytorch.py has in a graph. */
const REPEATS = 20;

function launchesOf(scalars: Record<string, number>, precision: Precision): readonly Launch<number>[] {
  return cudaPlannerOf(linear.f32)?.<number>(scalars, NUMBERS, precision).launches ?? [];
}

export function productsProgram(precisions: readonly Precision[]): CudaProgram {
  const forms = precisions
    .flatMap((precision) => launchesOf({ rows: 1, columns: 1 }, precision))
    .map(({ form }) => form);
  return { name: "products", kernel: linear.f32, forms: [...new Map(forms.map((form) => [form.name, form])).values()] };
}

export function timeProduct(
  device: Device,
  executable: Executable,
  sizes: readonly number[],
  precision: Precision,
): number {
  const [rows, columns, depth] = sizes;
  const scalars: Record<string, number> = { rows, columns, depth, xRowStride: depth };
  const [{ form, blocks }] = launchesOf(scalars, precision).filter(({ suits }) => suits);
  const [x, weights, y] = [rows * depth, depth * columns, rows * columns].map((length) => {
    const buffer = device.allocate(4 * length);
    buffer.write(noise(length));
    return buffer;
  });
  const constants = linear.f32.scalars.map((name) => scalars[name] ?? 0);
  using commands = device.createCommandBuffer();
  for (let count = 0; count < REPEATS; count++) {
    commands
      .dispatch({ executable, kernel: form.name, workgroups: [blocks], constants, bindings: [x, weights, x, x, y] })
      .barrier();
  }
  commands.finalize();
  const time = millisecondsOf(() => executeSync(device, commands)) / REPEATS;
  for (const buffer of [x, weights, y]) buffer.dispose();
  return time;
}
