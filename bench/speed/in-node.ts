// What only a Node program sees: the cost of `await`, the event loop's delay, and start-up.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { readNpy } from "@rt/io";
import { type DType, load, tensor } from "@rt/runtime";
import { type Effort, figureOf, type Tools, type Workload } from "./measure.ts";
import { formatFigure } from "./table.ts";

function flagValues({ flags }: Workload, name: string): string[] {
  return flags.filter((flag) => flag.startsWith(`--${name}=`)).map((flag) => flag.slice(name.length + 3));
}

export async function awaitCostLine(tiny: Workload, effort: Effort): Promise<string> {
  const CALLS = 50_000;
  using model = await load(flagValues(tiny, "module")[0]);
  using x = tensor(new Float32Array([1, 2, 3, 4]));
  const extra: number[] = [];
  // The first round warms both up.
  for (let round = 0; round <= effort.rounds; round++) {
    const start = performance.now();
    for (let call = 0; call < CALLS; call++) model.callSync("main", [x, x]).dispose();
    const middle = performance.now();
    for (let call = 0; call < CALLS; call++) (await model.call("main", [x, x])).dispose();
    extra.push(((performance.now() - middle - (middle - start)) * 1000) / CALLS);
  }
  return `An awaited call of tiny adds ${formatFigure(figureOf(extra.slice(1)))} to callSync`;
}

export async function eventLoopLine(minilm: Workload, effort: Effort): Promise<string> {
  const parameters = join(minilm.folder, "model.irpa");
  using model = await load(flagValues(minilm, "module")[0], { parameters });
  const inputs = flagValues(minilm, "input").map((input) => {
    const [{ bytes, shape, dtype }] = readNpy(join(minilm.folder, input.slice(1)));
    return tensor(bytes, shape, dtype as DType);
  });
  (await model.call("encode", inputs)).dispose();
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  const end = performance.now() + 2000 * effort.rounds * effort.seconds;
  let calls = 0;
  for (; performance.now() < end; calls++) (await model.call("encode", inputs)).dispose();
  delay.disable();
  for (const input of inputs) input.dispose();
  const [median, p99, most] = [delay.percentile(50), delay.percentile(99), delay.max].map((ns) =>
    (ns / 1e6).toFixed(1),
  );
  return `Over ${calls} calls of MiniLM, a 1 ms timer fires after ${median} ms (median), ${p99} ms (p99), ${most} ms (most)`;
}

export function startUpLine(tiny: Workload, rt: Tools, effort: Effort): string {
  const time = ([program, ...args]: readonly string[]): number => {
    const start = performance.now();
    execFileSync(program, args, { cwd: tiny.folder });
    return (performance.now() - start) * 1000;
  };
  const extra = Array.from(
    { length: 3 * effort.rounds },
    () => time([...rt.run, ...tiny.flags, "--device=local-task"]) - time([process.execPath, "-e", "0"]),
  );
  return `rt run on tiny ends ${formatFigure(figureOf(extra))} after a bare node`;
}
