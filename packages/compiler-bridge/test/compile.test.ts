// A shell script plays the compiler here. test/compiler has the tests with the real one.
import { execFile, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { describe, expect, test, vi } from "vitest";
import { describeHostCpu } from "../src/host-cpu.ts";
import { compile, CompileError, type CompileOptions, type SourceInput } from "../src/index.ts";
import { sandbox } from "./sandbox.ts";

vi.mock("../src/host-cpu.ts", { spy: true });

/** Its module is a copy of its input. `before` runs first. */
function withCompiler(before = "") {
  const box = sandbox();
  const runs = box.write("runs", "");
  const version = box.write("version", "1");
  const lines = [`[ "$1" = --version ] && exec cat ${version}`, `echo $$ >> ${runs}`, before];
  const compiler = box.script("iree-compile", [...lines, 'for last; do :; done; cat "$1" > "$last"'].join("\n"));
  vi.stubEnv("RT_IREE_COMPILER", compiler);
  const pids = (): number[] => readFileSync(runs, "utf8").split("\n").filter(Boolean).map(Number);
  return { ...box, pids, model: box.write("model.mlir", "module {}") };
}

async function isCached(source: SourceInput, options?: CompileOptions): Promise<boolean> {
  using output = await compile(source, options);
  return output.cached;
}

test.for(["utf8", "utf16le"] as const)("the compiler gets a %s file without its byte-order mark", async (encoding) => {
  const { model } = withCompiler();
  writeFileSync(model, "\ufeffmodule {} // é", encoding);
  using output = await compile(model);
  expect(readFileSync(output.path, "utf8")).toBe("module {} // é");
});

describe("the cache", () => {
  test("is keyed by source, flags, the files that flags name, compiler and CPU", async () => {
    const { model, write } = withCompiler();
    const flags = [`--iree-parameter-import=scope=${write("weights", "1")}`];
    const changes = [
      () => {},
      () => write("model.mlir", "module { }"),
      () => flags.push("--iree-opt-level=O2"),
      () => write("weights", "2"),
      () => write("version", "2"),
      () => vi.mocked(describeHostCpu).mockReturnValue("another processor"),
    ];
    for (const change of changes) {
      change();
      expect(
        [await isCached(model, { flags }), await isCached(pathToFileURL(model), { flags })],
        String(change),
      ).toEqual([false, true]);
    }
  });

  test.for<CompileOptions>([{ cache: false }, { flags: ["--mlir-print-ir-after-all"] }])(
    "is passed over with %j",
    async (options) => {
      const { model } = withCompiler();
      expect([await isCached(model, options), await isCached(model, options)]).toEqual([false, false]);
    },
  );

  function flipByteUnseen(path: string): void {
    const { atime, mtime } = statSync(path);
    const bytes = readFileSync(path);
    bytes[bytes.length >> 1] ^= 1;
    writeFileSync(path, bytes);
    utimesSync(path, atime, mtime);
  }

  test.for([100, 5_000_000])("rebuilds a damaged entry of %d bytes", async (size) => {
    const { write } = withCompiler();
    const text = "module {}".padEnd(size);
    const model = write("model.mlir", text);
    using first = await compile(model);
    const manifest = join(dirname(first.path), "manifest");
    const damages = [
      () => flipByteUnseen(first.path),
      () => rmSync(first.path),
      () => flipByteUnseen(manifest),
      () => writeFileSync(manifest, ""),
    ];
    for (const damage of damages) {
      // Long enough for a large file's digest to be remembered.
      await sleep(30);
      expect(await isCached(model)).toBe(true);
      damage();
      expect(await isCached(model)).toBe(false);
      expect(readFileSync(first.path, "utf8") === text).toBe(true);
    }
  });

  test("drops the entries unused longest when over its cap, but none in use", async () => {
    const { write } = withCompiler();
    vi.stubEnv("RT_CACHE_LIMIT_MB", "0.35");
    const [held, old, recent, last] = ["a", "b", "c", "d"].map((name) =>
      write(`${name}.mlir`, "module {}".padEnd(100_000)),
    );
    using inUse = await compile(held);
    for (const model of [recent, old, recent, last]) {
      await sleep(15);
      await isCached(model);
    }
    expect(existsSync(inUse.path)).toBe(true);
    expect([await isCached(recent), await isCached(last), await isCached(old)]).toEqual([true, true, false]);
  });

  test("has concurrent processes compile once", async () => {
    const { model, pids, cache } = withCompiler("sleep 0.5");
    const program = `require(process.argv[1]).compile(process.argv[2]).then((output) => process.stdout.write(output.map().view()))`;
    const args = ["-e", program, join(import.meta.dirname, "../dist/index.cjs"), model];
    const results = await Promise.all([1, 2, 3, 4].map(() => promisify(execFile)(process.execPath, args)));
    expect(results.map(({ stdout }) => stdout)).toEqual(Array(4).fill("module {}"));
    expect(pids()).toHaveLength(1);
    expect(readdirSync(join(cache, "modules"))).toHaveLength(1);
  });

  test("keeps nothing where the source changes meanwhile", async () => {
    const { model, cache } = withCompiler('echo >> "$1"');
    await expect(compile(model)).rejects.toMatchObject({ code: "ABORTED" });
    expect(readdirSync(join(cache, "modules"))).toEqual([]);
  });
});

describe("the child process", () => {
  test("that crashes gives an error with a command that repeats it", async () => {
    withCompiler(`grep -q "it's bad" "$1" && [ "$6" = "--x=a b'c" ] && kill -SEGV $$`);
    const error = await compile({ text: "// it's bad" }, { flags: ["--x=a b'c"] }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(CompileError);
    expect(error).toMatchObject({ code: "INTERNAL", message: expect.stringMatching(/crashed.*SIGSEGV/) });
    expect(error.message).toContain(error.command);
    expect(spawnSync("sh", ["-c", `exec ${error.command}`]).signal).toBe("SIGSEGV");
  });

  test("ends at a signal, with no fallback and nothing left", async () => {
    const { model, pids, cache } = withCompiler("exec sleep 600");
    const controller = new AbortController();
    const compiling = compile(model, { signal: controller.signal, preset: "fast" });
    await vi.waitUntil(() => pids().length > 0, { timeout: 60_000 });
    controller.abort();
    await expect(compiling).rejects.toMatchObject({ code: "CANCELLED" });
    expect(pids()).toHaveLength(1);
    expect(() => process.kill(pids()[0], 0)).toThrow(/ESRCH/);
    expect([...readdirSync(join(cache, "modules")), ...readdirSync(join(cache, "leases"))]).toEqual([]);
  });
});

test("the fast preset falls back, says so, and remembers it", async () => {
  const { model } = withCompiler(
    `case "$*" in *data-tiling*) echo "model.mlir:1:2: error: too large" >&2; exit 1; esac`,
  );
  for (const cached of [false, true]) {
    const onWarning = vi.fn();
    using output = await compile(model, { preset: "fast", onWarning });
    expect(output.cached).toBe(cached);
    expect(output.flags.join()).not.toContain("data-tiling");
    expect(output.fallbacks.at(-1)).toMatch(/fell back to the default flags: too large/);
    expect(onWarning.mock.calls.flat()).toEqual(output.fallbacks);
  }
});

test("an ONNX operator that the compiler lacks is named", async () => {
  const said = [
    "m.mlir:3:10: error: failed to legalize operation 'torch.operator' that was explicitly marked illegal",
    '  %0 = torch.operator "onnx.Det"(%arg0)',
  ];
  const { model, write } = withCompiler('cat "$(dirname "$0")/said"; exit 1');
  write("said", said.join("\n"));
  await expect(compile(model)).rejects.toThrow(/does not support the ONNX operator Det/);
});

test("a flag of the caller replaces rt's own", async () => {
  using output = await compile(withCompiler().model, { flags: ["--iree-llvmcpu-target-cpu=generic"] });
  expect(output.flags.filter((flag) => flag.includes("target-cpu"))).toEqual(["--iree-llvmcpu-target-cpu=generic"]);
});

test("mapped bytes outlive the output, which then refuses use", async () => {
  const output = await compile(withCompiler().model);
  using bytes = output.map();
  output.dispose();
  expect(Buffer.from(bytes.view()).toString()).toBe("module {}");
  expect(() => output.map()).toThrow(/after dispose/);
});

describe("bad input", () => {
  test.for<[unknown, RegExp]>([
    [{ taget: "cpu" }, /no option "taget"; did you mean "target"/],
    [{ preset: "quick" }, /preset: expected "default" or "fast"/],
    [{ flags: "--a --b" }, /flags: expected an array of strings/],
    [{ flags: ["-o", "x"] }, /must not hold -o/],
    [{ dimensions: { batch: 1.5 } }, /dimensions: expected whole numbers/],
    [{ dimensions: { batch: 1 } }, /only an ONNX model/],
    [{ device: 3 }, /device: expected/],
    [null, /options: expected an object/],
  ])("the options %j", async ([options, message]) => {
    await expect(compile(withCompiler().model, options as CompileOptions)).rejects.toThrow(message);
  });

  test("a source that is not a model", async () => {
    const { write, folder } = withCompiler();
    await expect(compile(join(folder, "absent.onnx"))).rejects.toMatchObject({ code: "NOT_FOUND" });
    await expect(compile("module {}")).rejects.toThrow(/pass \{ text \}/);
    await expect(compile(folder)).rejects.toThrow(/it is a folder/);
    await expect(compile(7 as never)).rejects.toThrow(/expected a path.*got 7/);
    await expect(compile(write("a.onnx", "version https://git-lfs"))).rejects.toThrow(/Git LFS pointer/);
    await expect(compile(write("a.vmfb", "PK\x03\x04 module.fb"))).rejects.toThrow(/compiled already/);
  });

  test("an ONNX model with no Python, an old one, or one without pip", async () => {
    const { write, script, folder } = withCompiler();
    const model = write("model.onnx", "\x08\x07");
    vi.stubEnv("PATH", folder);
    await expect(compile(model)).rejects.toThrow(/needs Python 3.10 or later, but none is on PATH. Install.*RT_PYTHON/);
    script("python3", "echo rt cpython 3 8 ''");
    await expect(compile(model)).rejects.toThrow(/python3 is cpython 3.8/);
    script("python3", "echo rt cpython 3 12 ''; [ $1 = -I ]");
    await expect(compile(model)).rejects.toThrow(/neither pip nor venv.*python3-venv/);
    script("python3", "echo rt cpython 3 12 ''; [ $1 != -m ]");
    await expect(compile(model)).rejects.toThrow(/pip could not install[^]*Check the network/);
  });
});
