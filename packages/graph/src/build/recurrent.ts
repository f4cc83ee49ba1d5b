import type { Value } from "../graph.ts";
import type { OperationOf } from "../operations.ts";
import * as size from "../sizes/index.ts";
import { emit } from "./emit.ts";

/** The operation "recurrent". The caller makes sure that the operands fit it. */
export function recurrent(options: Omit<OperationOf<"recurrent">, "kind">, operands: readonly Value[]): Value {
  const [x, , , initial] = operands;
  const shape = initial.shape.with(0, size.add(x.shape[0], initial.shape[0]));
  return emit(x.graph, { kind: "recurrent", ...options }, operands, { dtype: x.dtype, shape });
}
