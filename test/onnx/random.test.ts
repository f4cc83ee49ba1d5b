// Random graphs against onnxruntime-node. RT_TEST_GRAPHS=5000 runs that many, and RT_TEST_SEED says with which to start.
import { expect, test } from "vitest";
import { useTemporaryCache } from "../support/onnx/index.ts";
import { checkGraphs } from "./random/check.ts";
import { randomGraph } from "./random/graph.ts";
import { range } from "./random/step.ts";

useTemporaryCache();

const FIRST = Number(process.env.RT_TEST_SEED ?? 0);
const COUNT = Number(process.env.RT_TEST_GRAPHS ?? 36);
const IN_A_MODEL = 12;

const models = range(Math.ceil(COUNT / IN_A_MODEL)).map((index) => [
  FIRST + index * IN_A_MODEL,
  FIRST + Math.min((index + 1) * IN_A_MODEL, COUNT) - 1,
]);

test.for(models)("the graphs of seeds %i to %i", { timeout: 1_800_000 }, async ([first, last]) => {
  const graphs = [];
  for (let seed = first; seed <= last; seed++) graphs.push(await randomGraph(seed));
  // A generator that onnxruntime rejects would leave nothing to compare.
  expect(graphs.flatMap(({ steps }) => steps).length).toBeGreaterThanOrEqual(2 * graphs.length);
  const faults = await checkGraphs(graphs);
  if (faults.length > 0) expect.fail(faults.join("\n\n"));
});
