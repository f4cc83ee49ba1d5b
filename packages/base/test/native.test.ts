import { appendFileSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { NativeBytes } from "../src/bytes.ts";
import { addon, failAllocations, memoryStatistics } from "../src/native.ts";

const collect = globalThis.gc as () => void;
const folder = mkdtempSync(join(tmpdir(), "rt-base-"));
afterAll(() => rmSync(folder, { recursive: true }));

beforeEach(async () => {
  collect();
  await nextTurn();
});

function codeOf(action: () => unknown): unknown {
  try {
    action();
    return "OK";
  } catch (error) {
    return (error as { code: unknown }).code;
  }
}

function mappingCount(): number {
  return readFileSync("/proc/self/maps", "utf8").split("\n").length;
}

describe("slots", () => {
  test("a wrong number is an error or does nothing", () => {
    const before = memoryStatistics().liveObjects;
    for (const slot of [0, 2 ** 31, -1, NaN]) {
      addon.clearSlot(slot);
      addon.allocateBytes(slot, 8);
      expect(codeOf(() => addon.viewBytes(slot, 0, 1))).toBe("FAILED_PRECONDITION");
    }
    expect(memoryStatistics().liveObjects).toBe(before);
  });

  test("a number comes round again only after its guard is collected", () => {
    const kept = addon.newSlot();
    addon.clearSlot(kept[0]);
    const forgotten = (() => addon.newSlot()[0])();
    collect();
    const later = Array.from({ length: 2000 }, () => addon.newSlot());
    expect(later.map(([id]) => id)).toContain(forgotten);
    expect(later.map(([id]) => id)).not.toContain(kept[0]);
    expect(kept[1]).toBeTypeOf("object");
  });

  test("filling one releases what it held", () => {
    const slot = addon.newSlot();
    const before = memoryStatistics().liveBytes;
    for (const size of [1000, 30]) addon.allocateBytes(slot[0], size);
    expect(memoryStatistics().liveBytes).toBe(before + 30);
    addon.clearSlot(slot[0]);
    expect(memoryStatistics().liveBytes).toBe(before);
  });

  test("forgotten memory is freed in a loop that never yields", () => {
    const [size, count] = [8 << 20, 4000];
    let most = 0;
    for (let index = 0; index < count; index++) {
      NativeBytes.allocate(size);
      most = Math.max(most, memoryStatistics().liveBytes);
    }
    expect(most).toBeLessThan((size * count) / 2);
  });
});

describe("the allocator", () => {
  test("blocks are zeroed, even when used again, and do not overlap", () => {
    const sizes = [0, 1, 64, 65, 100, 100, 4096, 5000, 262_080, 262_144, 262_145, 2 << 20];
    for (let round = 0; round < 2; round++) {
      const slots = sizes.map((size) => NativeBytes.allocate(size));
      const views = slots.map((bytes) => bytes.view());
      expect(views.map((view) => view.some((byte) => byte !== 0))).not.toContain(true);
      views.forEach((view, index) => view.fill(index + 1));
      expect(views.map((view, index) => view.every((byte) => byte === index + 1))).not.toContain(false);
      for (const bytes of slots) bytes.release();
    }
  });

  test.each([
    [100, 100_000],
    [300_000, 12_000],
  ])("blocks of %i bytes do not use up the process's mappings", (size, count) => {
    const before = mappingCount();
    const blocks = Array.from({ length: count }, () => NativeBytes.allocate(size));
    expect(mappingCount() - before).toBeLessThan(20_000);
    for (const block of blocks) block.release();
    expect(mappingCount() - before).toBeLessThan(500);
  });

  test("an absurd size is refused", () => {
    for (const size of [2 ** 45, Number.MAX_SAFE_INTEGER]) {
      expect(codeOf(() => NativeBytes.allocate(size))).toBe("RESOURCE_EXHAUSTED");
    }
  });

  test("the requests that a test names fail", () => {
    failAllocations(2, 2);
    const codes = [1, 2, 3, 4].map(() => codeOf(() => NativeBytes.allocate(8).release()));
    expect(codes).toEqual(["OK", "RESOURCE_EXHAUSTED", "RESOURCE_EXHAUSTED", "OK"]);
    expect(failAllocations(0, 0)).toBe(2);
  });

  test("a view keeps its memory, and only until it is collected", async () => {
    const before = memoryStatistics().liveBytes;
    (() => {
      const bytes = NativeBytes.allocate(1 << 20);
      const view = bytes.view(8, 2).fill(7);
      bytes.release();
      collect();
      expect([memoryStatistics().liveBytes - before, ...view]).toEqual([1 << 20, 7, 7]);
    })();
    await expect.poll(() => (collect(), memoryStatistics().liveBytes), { timeout: 20_000 }).toBeLessThanOrEqual(before);
  });
});

describe("mapped files", () => {
  let files = 0;
  function mapped(content: Uint8Array): [path: string, bytes: NativeBytes] {
    const path = join(folder, `${files++}.bin`);
    writeFileSync(path, content);
    return [path, NativeBytes.mapFile(path)];
  }

  test("what is no file is refused", () => {
    expect(codeOf(() => NativeBytes.mapFile(join(folder, "missing")))).toBe("NOT_FOUND");
    expect(codeOf(() => NativeBytes.mapFile(folder))).toBe("INVALID_ARGUMENT");
    expect(codeOf(() => NativeBytes.mapFile("/dev/null"))).toBe("INVALID_ARGUMENT");
  });

  test.each([0, 1, 4096, 10_003])("writes to a mapping of %i bytes and appends to its file are no loss", (size) => {
    const [path, bytes] = mapped(Buffer.alloc(size, 1));
    bytes.view().fill(2);
    expect(readFileSync(path).equals(Buffer.alloc(size, 1))).toBe(true);
    appendFileSync(path, "more");
    expect([bytes.byteLength, codeOf(() => bytes.checkIntact())]).toEqual([size, "OK"]);
  });

  // With its limit on addresses, qemu 7.2 gives SIGBUS a wrong address.
  const testLostPages = test.skipIf(process.env.RT_TEST_ARM64_NODE);

  testLostPages.each([0, 1, 4096, 8192, 8193, 9999])("a cut to %i bytes is seen before any is read", (size) => {
    const [path, bytes] = mapped(Buffer.alloc(10_500).fill(1, 0, 10_000));
    truncateSync(path, size);
    expect(() => bytes.checkIntact()).toThrow(`${path} had 10500 bytes, and was cut short`);
    const view = bytes.view();
    expect([view[size - 1] ?? 1, view[size], view[9999]]).toEqual([1, 0, 0]);
  });

  testLostPages("a read of lost pages is remembered after the file has grown back", () => {
    const content = Buffer.alloc(20_000, 1);
    const [path, bytes] = mapped(content);
    truncateSync(path, 0);
    expect(bytes.view()[5000]).toBe(0);
    writeFileSync(path, content);
    expect(codeOf(() => bytes.checkIntact())).toBe("DATA_LOSS");
  });

  test("reading the file itself meets the cut too", () => {
    const [path, bytes] = mapped(Uint8Array.of(1, 2, 3, 4));
    const target = new Uint8Array(2);
    bytes.readInto(target, 1);
    expect([...target]).toEqual([2, 3]);
    expect(codeOf(() => bytes.readInto(target, 3))).toBe("OUT_OF_RANGE");
    truncateSync(path, 2);
    expect(codeOf(() => bytes.readInto(target, 1))).toBe("DATA_LOSS");
  });
});
