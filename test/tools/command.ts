import { spawnSync, type SpawnSyncOptions } from "node:child_process";
import { join } from "node:path";
import { compileFixture } from "../support/toolchain.ts";

export const RT: string = join(import.meta.dirname, "../../node_modules/.bin/rt");

export interface Outcome {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** Output is read as Latin-1, so that binary output compares byte for byte. */
export function execute(program: string, args: readonly string[], options: SpawnSyncOptions = {}): Outcome {
  // Where it is set, Node reads every certificate at each start, which takes longer than the command.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...options.env };
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    ...options,
    env,
    encoding: "latin1",
    maxBuffer: 1 << 28,
  });
  if (error) throw error;
  return { code: status, stdout, stderr };
}

export function fixture(name: string): Promise<string> {
  return compileFixture(join(import.meta.dirname, `${name}.mlir`));
}
