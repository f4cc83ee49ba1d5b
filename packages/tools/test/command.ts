import { join } from "node:path";
import { type Outcome, type RunOptions, runProcessSync } from "../../../test/support/run-process.ts";
import { compileFixture } from "../../../test/support/toolchain.ts";

export { type Outcome, RT } from "../../../test/support/run-process.ts";

export function execute(program: string, args: readonly string[], options: RunOptions = {}): Outcome {
  // Where it is set, Node reads every certificate at each start, which takes longer than the command.
  const env = { NODE_EXTRA_CA_CERTS: undefined, ...options.env };
  return runProcessSync([program, ...args], { ...options, env, encoding: "latin1" });
}

export function fixture(name: string): Promise<string> {
  return compileFixture(join(import.meta.dirname, `${name}.mlir`));
}
