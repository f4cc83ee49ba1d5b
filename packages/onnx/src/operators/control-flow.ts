import * as ops from "@rt/graph/internal";
import { operator, type Operators } from "../operator.ts";

export const CONTROL_FLOW: Operators = {
  If: operator("then_branch else_branch", (node) => {
    const condition = ops.sizeOf(ops.cast(node.input(0), "i1"), "the condition");
    return ops.branch(
      node.graph,
      condition,
      () => node.call("then_branch", []),
      () => node.call("else_branch", []),
    );
  }),
};
