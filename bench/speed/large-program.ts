// How the time to load a host program, and to run all of it once, grows with its size.
import { Context, Module } from "@rt/vm";
import { buildModule } from "../../packages/vm/test/support/build.ts";
import { BLOCK, type Line, to } from "../../packages/vm/test/support/encode.ts";
import { type Effort, figureOf } from "./measure.ts";
import { formatFigure } from "./table.ts";

/** What `codeOf` writes for each block, in bytes. */
const BLOCK_BYTES = 71;

function codeOf(blocks: number): Line[] {
  const sums = Array<Line>(9).fill(["add.i32", 0, 1, 0]);
  const body = Array.from({ length: blocks }, (_, index): Line[] => [...sums, ["br", to(index + 1)], BLOCK]);
  return [...body.flat(), ["return", [0]]];
}

function microsecondsToRun(bytes: Uint8Array, expected: number): number {
  const start = performance.now();
  using module = Module.copy(bytes);
  using context = Context.createSync([module]);
  const [sum] = context.callSync("main", [0, 1]);
  if (sum !== expected) throw new Error(`the large program gave ${String(sum)}, not ${expected}`);
  return 1000 * (performance.now() - start);
}

export function largeProgramLine(effort: Effort): string {
  const figures = [1e6, 1e7].map((size) => {
    const blocks = Math.round(size / BLOCK_BYTES);
    const bytes = buildModule({ functions: [{ name: "main", signature: "ii_i", code: codeOf(blocks) }] });
    const times = Array.from({ length: Math.min(effort.rounds, 3) }, () => microsecondsToRun(bytes, 9 * blocks));
    return `${formatFigure(figureOf(times))} for ${(bytes.length / 1e6).toFixed(1)} MB`;
  });
  return `Loading a host program of one function, and running it once, takes ${figures.join(" and ")}`;
}
