// With dynamic sizes, the host records all commands anew in each call, which for a small input takes about as long as the
// GPU does to run them. So the work is submitted in parts, and the GPU runs one while the host records the next.
import type { Node } from "../graph.ts";
import { epochOf, type Size } from "../sizes/formula.ts";
import { writeFailure } from "./failures.ts";
import type { FunctionWriter } from "./tensors.ts";

/** In kernels. Each part costs the host some time of its own, so later ones are longer. */
const [FIRST_PART, LONGEST_PART] = [16, 96];

/** No tensor is as large, but the compiler cannot know that. */
const NO_SIZE = 2 ** 52 + 1;

/** The nodes that end a part. */
export function endsOfParts(nodes: readonly Node[]): Set<Node> {
  const kernels = nodes.filter(({ operation }) => operation.kind === "kernel");
  const ends = new Set<Node>();
  for (let length = FIRST_PART, end = length; end + FIRST_PART <= kernels.length; end += length) {
    ends.add(kernels[end - 1]);
    length = Math.min(2 * length, LONGEST_PART);
  }
  return ends;
}

/** The compiler submits nothing across a check. Where every size is known, it records only once, and this writes none. */
export function writeEndOfPart(code: FunctionWriter, inputSizes: readonly Size[]): void {
  const dynamic = inputSizes.find((each) => typeof each !== "number" && epochOf(each) <= code.epoch);
  if (dynamic === undefined) return;
  const holds = code.define(`arith.cmpi ne, ${code.size(dynamic)}, ${code.size(NO_SIZE)} : index`);
  writeFailure(code, holds, { code: "OUT_OF_RANGE", message: "an input is too large" });
}
