// A shell script plays the compiler here. test/compiler has the tests with the real one.
import { type ChildProcess, execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { buildModule } from "../src/build-module.ts";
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

const PROGRAM = `require(process.argv[1]).compile(process.argv[2]).then((output) => process.stdout.write(output.map().view()))`;

/** Node's arguments to compile `model` and print the module. */
const nodeArguments = (model: string): string[] => [
  "-e",
  PROGRAM,
  join(import.meta.dirname, "../dist/index.cjs"),
  model,
];

/** A zombie counts as ended: an orphan waits for the container's first process, which may never reap it. */
function hasEnded(pid: number): boolean {
  return !existsSync(`/proc/${pid}`) || /\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
}

/** Kills a process that runs the compiler, once it has started the watchdog too. */
async function killCompiling(child: ChildProcess): Promise<void> {
  const children = `/proc/${child.pid}/task/${child.pid}/children`;
  await vi.waitUntil(() => !existsSync(children) || /\d \d/.test(readFileSync(children, "utf8")), { timeout: 60_000 });
  child.kill("SIGKILL");
  await once(child, "exit");
}

async function isCached(source: SourceInput, options?: CompileOptions): Promise<boolean> {
  using output = await compile(source, options);
  return output.cached;
}

test.for(["utf8", "utf16le", "utf16be"] as const)(
  "the compiler gets a %s file without its byte-order mark",
  async (encoding) => {
    const { model } = withCompiler();
    const bytes = Buffer.from("\ufeffmodule {} // é", encoding === "utf8" ? "utf8" : "utf16le");
    writeFileSync(model, encoding === "utf16be" ? bytes.swap16() : bytes);
    using output = await compile(model);
    expect(readFileSync(output.path, "utf8")).toBe("module {} // é");
  },
);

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
    const results = await Promise.all(
      [1, 2, 3, 4].map(() => promisify(execFile)(process.execPath, nodeArguments(model))),
    );
    expect(results.map(({ stdout }) => stdout)).toEqual(Array(4).fill("module {}"));
    expect(pids()).toHaveLength(1);
    expect(readdirSync(join(cache, "modules"))).toHaveLength(1);
  });

  test("waits for no process that was killed, and removes what it left", async () => {
    const { model, write, pids, cache } = withCompiler('[ -e "$(dirname "$0")/go" ] || exec sleep 600');
    const killed = spawn(process.execPath, nodeArguments(model));
    await vi.waitUntil(() => pids().length > 0, { timeout: 60_000 });
    write("go", "");
    await isCached(write("other.mlir", "module {}"));
    expect(readdirSync(join(cache, "modules")).filter((name) => name.includes("draft"))).toHaveLength(1);

    await killCompiling(killed);
    const steps: string[] = [];
    await isCached(model, { progress: ({ step }) => steps.push(step) });
    expect(steps.join()).not.toContain("Waiting");
    expect(readdirSync(join(cache, "modules"))).toEqual(Array(2).fill(expect.stringMatching(/^\w+$/)));
  });

  test("keeps the work of a container that mounts it at another path, with locks that fill no disk", async () => {
    const { model, write, pids, cache, folder } = withCompiler('grep -q quick "$1" || exec sleep 600');
    symlinkSync(folder, join(folder, "mount"));
    const env = { ...process.env, RT_CACHE_DIR: join(folder, "mount/cache") };
    const other = spawn(process.execPath, nodeArguments(model), { env });
    onTestFinished(() => killCompiling(other));
    await vi.waitUntil(() => pids().length > 0, { timeout: 60_000 });
    await isCached(write("quick.mlir", "module {} // quick"));
    expect(readdirSync(join(cache, "modules")).filter((name) => name.includes("draft"))).toHaveLength(1);
    expect(statSync(join(cache, "locks")).size).toBe(0);
  });

  test("holds one file descriptor for an entry, however many use it", async () => {
    const { model, cache } = withCompiler();
    const outputs = await Promise.all([1, 2, 3].map(() => compile(model)));
    const paths = (): string[] => readdirSync("/proc/self/fd").map((name) => `/proc/self/fd/${name}`);
    const locks = (): string[] => paths().filter((path) => existsSync(path) && readlinkSync(path) === `${cache}/locks`);
    expect(locks()).toHaveLength(1);
    for (const output of outputs) output.dispose();
    expect(locks()).toEqual([]);
  });

  test("is keyed by the files that a preset names", async () => {
    const { model, write } = withCompiler();
    const attempts = [{ description: "a preset", flags: [`--spec=${write("@spec", "1")}`] }];
    const cached = [];
    for (const content of ["1", "1", "2"]) {
      write("@spec", content);
      const entry = await buildModule({ input: model, label: model, targetFlags: [], attempts }, {});
      entry.release();
      cached.push(entry.cached);
    }
    expect(cached).toEqual([false, true, false]);
  });

  test("says what to do for a user with no home folder", async () => {
    const { model } = withCompiler();
    for (const name of ["HOME", "XDG_CACHE_HOME", "RT_CACHE_DIR"]) vi.stubEnv(name, "");
    await expect(compile(model)).rejects.toThrow(/no home folder.*RT_CACHE_DIR/);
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

  test("ends, with what it started, when this process is killed", async () => {
    const { model, pids } = withCompiler('sleep 600 & echo $! >> "$(dirname "$0")/runs"; wait');
    const killed = spawn(process.execPath, nodeArguments(model));
    await vi.waitUntil(() => pids().length === 2, { timeout: 60_000 });
    await killCompiling(killed);
    await vi.waitFor(() => expect(pids().map(hasEnded)).toEqual([true, true]), { timeout: 30_000 });
  });

  test("that finds the disk full says so, and is not tried again", async () => {
    const { model, pids } = withCompiler("LC_ALL=C head -c 9 /dev/zero > /dev/full; exit 1");
    const message = expect.stringMatching(/No space left on device.*TMPDIR.*RT_CACHE_DIR/);
    await expect(compile(model, { preset: "fast" })).rejects.toMatchObject({ code: "RESOURCE_EXHAUSTED", message });
    expect(pids()).toHaveLength(1);
  });

  test("that fails loses neither its warnings nor rt's", async () => {
    const { model } = withCompiler('echo "m:1:1: warning: odd"; echo "m:2:2: error: bad"; exit 1');
    const onWarning = vi.fn();
    await expect(compile(model, { preset: "fast", onWarning })).rejects.toThrow("m:2:2: bad\nm:1:1: warning: odd");
    await expect(compile(model, { preset: "fast", target: "vmvx", onWarning })).rejects.toThrow("bad");
    expect(onWarning.mock.calls.join()).toMatch(/fell back to the default flags.*the fast preset is for/);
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
    expect(readdirSync(join(cache, "modules"))).toEqual([]);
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
});
