import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { RtError } from "@rt/base";
import { onTestFinished } from "vitest";
import { peerTool } from "../../../../test/support/toolchain.ts";
import { Context, type ContextOptions, type HostFunction, type HostModule, ListRef } from "../../src/index.ts";
import { Module, type Value, VmObject } from "../../src/index.ts";
import { buildModule, type ModuleSource } from "./build.ts";
import { succeed } from "../../../../test/support/run-process.ts";

/** A path in a folder that goes away with the test. */
export function scratchPath(name: string): string {
  const folder = mkdtempSync(join(tmpdir(), "rt-vm-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, name);
}

export async function runPeerTool(name: string, module: Uint8Array, ...flags: string[]): Promise<string> {
  const path = scratchPath("module.vmfb");
  writeFileSync(path, module);
  const args = [...flags, name === "iree-run-module" ? `--module=${path}` : path];
  return succeed([await peerTool(name), ...args]);
}

/** The list of i64 that `main` returns on IREE's VM. */
export async function listOnPeer(module: Uint8Array): Promise<bigint[]> {
  const output = await runPeerTool("iree-run-module", module, "--function=main");
  return [...output.matchAll(/i64=(-?\d+)/g)].map(([, digits]) => BigInt(digits));
}

export function onlyList([list]: Value[]): bigint[] {
  if (!(list instanceof ListRef)) throw new Error("the result is not a list");
  using owned = list;
  return owned.toArray() as bigint[];
}

export function contextOf(
  source: ModuleSource | Uint8Array,
  hosts: HostModule[] = [],
  options?: ContextOptions,
): Context {
  using module = Module.copy(source instanceof Uint8Array ? source : buildModule(source));
  return Context.createSync([...hosts, module], options);
}

export function hostModule(...functions: HostFunction<undefined>[]): HostModule {
  return { name: "host", version: 1, functions, createState: () => undefined } as HostModule;
}

export function failureOf(action: () => unknown): RtError {
  try {
    action();
  } catch (error) {
    if (error instanceof RtError) return error;
    throw error;
  }
  throw new Error("nothing failed");
}

/** An object whose life the tests can watch. */
export class Probe extends VmObject {
  static live = 0;

  constructor() {
    super();
    Probe.live++;
  }

  override get typeName(): string {
    return "test.probe";
  }

  protected override destroy(): void {
    Probe.live--;
  }
}

/** Gives whole numbers below its argument, the same ones for the same seed. */
export function seededRandom(seed: number): (bound: number) => number {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  return (bound) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * bound);
  };
}

/** RT_VM_ROUNDS=100 makes the seeded tests that many times as long. */
export const ROUNDS: number = Number(process.env.RT_VM_ROUNDS ?? 1);
