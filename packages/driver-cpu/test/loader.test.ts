import { readdirSync, readFileSync } from "node:fs";
import { memoryStatistics, RtError } from "@rt/base";
import { failAllocations } from "@rt/base/internal";
import { localSync } from "@rt/driver-cpu";
import { Device } from "@rt/hal";
import { afterAll, describe, expect, test } from "vitest";
import { ARCHITECTURE } from "../../../test/support/toolchain.ts";
import { buildLibrary, thrownBy } from "./support.ts";

const EMBEDDED = `embedded-elf-${ARCHITECTURE}`;
const SYSTEM = `system-elf-${ARCHITECTURE}`;
const MACHINES = { x86_64: 62, arm_64: 183 };
const OTHER = ARCHITECTURE === "x86_64" ? "arm_64" : "x86_64";
const device = Device.open(localSync);
afterAll(() => device.dispose());

async function library(...flags: string[]): Promise<Buffer> {
  return readFileSync(await buildLibrary("kernels.c", ...flags));
}

function kernelsOf(bytes: Uint8Array, format: string = EMBEDDED, constants: number[] = [1]): readonly string[] {
  using executable = device.loadExecutable(format, bytes, constants);
  return executable.kernels;
}

function fatElf(...parts: [machine: number, bytes: Buffer][]): Buffer {
  const header = Buffer.alloc(8 + 24 * parts.length);
  header.writeUInt32LE(0x1f0e70fa);
  header.set([1, 0, parts.length], 4);
  let offset = header.length;
  parts.forEach(([machine, bytes], index) => {
    header.set([machine, 0, 0, 0, 2, 1], 8 + 24 * index);
    header.writeUInt32LE(offset, 16 + 24 * index);
    header.writeUInt32LE(bytes.length, 24 + 24 * index);
    offset += bytes.length;
  });
  return Buffer.concat([header, ...parts.map(([, bytes]) => bytes)]);
}

const seed = await library();
const compact = await library("-Wl,--hash-style=sysv,-z,max-page-size=64,-z,common-page-size=64,-z,norelro", "-s");

test("either hash table serves, and segments may share a page", () => {
  expect(kernelsOf(seed)).toContain("count");
  expect(kernelsOf(compact)).toEqual(kernelsOf(seed));
});

test("a fat file gives the part for this processor", () => {
  const other: [number, Buffer] = [MACHINES[OTHER], Buffer.from("not for us")];
  expect(kernelsOf(fatElf(other, [MACHINES[ARCHITECTURE], seed]))).toEqual(kernelsOf(seed));
  expect(thrownBy(() => kernelsOf(fatElf(other))).message).toContain(
    `built for ${OTHER}, but this machine is ${ARCHITECTURE}`,
  );
});

test("a format may have a suffix, but not another processor", () => {
  expect(kernelsOf(seed, `${EMBEDDED}-wide`)).toContain("count");
  expect(thrownBy(() => kernelsOf(seed, `embedded-elf-${OTHER}`)).code).toBe("INCOMPATIBLE");
});

describe.each([EMBEDDED, SYSTEM])("%s", (format) => {
  test.each([
    ["-DVERSION=7", /needs CPU kernel ABI 0.7, but rt has 0.5 to 0.6; update rt/],
    ["-DVERSION=4", /needs CPU kernel ABI 0.4.*IREE 3.1 or later/],
    ["-DFAULT_IN_QUERY", /damaged.*Segmentation fault/],
    ["-Diree_hal_executable_library_query=other", /no function iree_hal_executable_library_query/],
  ])("a library built with %s is refused", async (flag, reason) => {
    const bytes = await library(flag);
    expect(thrownBy(() => kernelsOf(bytes, format)).message).toMatch(reason);
  });

  test("the number of constants must fit", () => {
    expect(thrownBy(() => kernelsOf(seed, format, [])).message).toMatch(/takes 1 constants, but got 0/);
  });

  test("a file that is cut short is refused, or has lost nothing that is loaded", () => {
    const outcomes = new Set<unknown>();
    for (let length = 0; length < seed.length; length += 97) {
      try {
        outcomes.add(kernelsOf(seed.subarray(0, length), format).join());
      } catch (error) {
        outcomes.add((error as RtError).code);
      }
    }
    expect([...outcomes]).toEqual(["INVALID_ARGUMENT", kernelsOf(seed).join()]);
  });

  test("a lack of memory is an error", () => {
    failAllocations(1);
    expect(thrownBy(() => kernelsOf(seed, format)).code).toBe("RESOURCE_EXHAUSTED");
    expect(failAllocations(0, 0)).toBe(1);
  });
});

test("system libraries that are open at once stay apart, and hold no descriptor", async () => {
  const renamed = Buffer.from(seed.toString("latin1").replace("\0spin_for_data", "\0spin_for_else"), "latin1");
  const descriptors = readdirSync("/proc/self/fd").length;
  using first = device.loadExecutable(SYSTEM, seed, [1]);
  using second = device.loadExecutable(SYSTEM, renamed, [1]);
  expect([first.kernels[1], second.kernels[1]]).toEqual(["spin_for_data", "spin_for_else"]);
  expect(readdirSync("/proc/self/fd").length).toBe(descriptors);
});

// RT_FUZZ_RUNS and RT_FUZZ_SEED ask for a longer or another run.
test("no damage to an embedded executable crashes its loading", { timeout: 0 }, () => {
  const runs = Number(process.env.RT_FUZZ_RUNS ?? 6000);
  let state = Number(process.env.RT_FUZZ_SEED ?? 1);
  const below = (limit: number): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const seeds = [seed, compact, fatElf([MACHINES[ARCHITECTURE], compact])];
  // Most of a file is padding, where damage would show nothing.
  const places = seeds.map((bytes) => [...bytes.keys()].filter((at) => bytes[at] || bytes[at - 3] || bytes[at - 6]));
  const edges = [0n, 1n, 0xfffn, 0x7fffffffn, 0xffffffffn, 1n << 32n, 1n << 63n, (1n << 64n) - 8n, (1n << 64n) - 1n];

  const before = memoryStatistics().liveObjects;
  const reasons = new Set<string>();
  for (let run = 0; run < runs; run++) {
    const bytes = Buffer.from(seeds[run % seeds.length]);
    const choices = places[run % seeds.length];
    for (let changes = 1 + below(4); changes > 0; changes--) {
      const at = choices[below(below(2) ? choices.length : 800)];
      if (below(2) || at + 8 > bytes.length) bytes[at] ^= 1 + below(255);
      else bytes.writeBigUInt64LE(edges[below(edges.length)], at - (at % 8));
    }
    try {
      kernelsOf(bytes);
    } catch (error) {
      if (!(error instanceof RtError)) throw error;
      reasons.add(error.message.replace(/\d+/g, ""));
    }
  }
  expect(reasons.size).toBeGreaterThan(20);
  expect(memoryStatistics().liveObjects).toBeLessThanOrEqual(before);
});
