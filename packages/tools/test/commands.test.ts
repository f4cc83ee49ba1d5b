// What the commands do beyond IREE's tools.
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { peerTool } from "../../../test/support/toolchain.ts";
import { execute, fixture, type Outcome, RT } from "./command.ts";

const file = scratchFolder();
const PRODUCT = ["--function=multiply", "--input=2x2xf32=1,2,3,4", "--input=2x2xf32=2"];
let module: string;
let checks: string;

beforeAll(async () => {
  [module, checks] = [await fixture("functions"), await fixture("checks")];
});

const run = (...args: string[]): Outcome => execute(RT, ["run", `--module=${module}`, ...args]);

describe("rt run", () => {
  test("a mismatch shows its count and its worst element, and a tuning flag gets a note", () => {
    const { status, stderr } = run(...PRODUCT, "--expected_output=2x2xf32=2 4.5 9 8", "--device_allocator=caching");
    expect(status).toBe(1);
    expect(stderr).toContain("2 of 4 elements differ; the worst is at index 2 [1, 0]: expected 9, but got 6");
    expect(stderr).toContain("note: --device_allocator has no effect");
  });

  test("numbers are compared, and can be ignored", () => {
    const numbers = ["--function=numbers", ...["1", "2", "0.1234567", "4"].map((text) => `--input=${text}`)];
    const expected = ["i32=1", "3", "f32=0.123457", "(ignored)"].map((text) => `--expected_output=${text}`);
    expect(run(...numbers, ...expected)).toMatchObject({
      status: 1,
      stdout: "EXEC @numbers\n[FAILED] result[1]: i64 values differ\n  expected: 3\n  actual: 2\n",
    });
  });

  test("an error has its code, its cause, the declaration and the backtrace", () => {
    const { stderr } = run("--function=multiply", "--input=4xf32", "--input=2x2xf32");
    expect(stderr).toMatch(
      /^INVALID_ARGUMENT; .*2x2xf32.*4xf32.*@multiply\(.*\n\[ 0\] +native hal.buffer_view.assert\n\[ 1\] bytecode module.multiply:\d+/,
    );
  });

  test("a module that is something else is named for what it is", () => {
    const pointer = file("model.vmfb", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 16\n");
    expect(execute(RT, ["run", pointer]).stderr).toContain("a Git LFS pointer");
  });

  test("it compiles a source file first", () => {
    const source = file(
      "one.mlir",
      "func.func @f(%x: i32) -> i32 {\n  %y = arith.addi %x, %x : i32\n  return %y : i32\n}",
    );
    expect(execute(RT, ["run", source, "--input=21"])).toMatchObject({
      status: 0,
      stdout: "EXEC @f\nresult[0]: i32=42\n",
    });
  });

  test("a slow reader of a pipe gets all the output, and one that leaves early causes no error", () => {
    const line = `"$0" run --module="$1" --function=echo --input=500000xi8=1 --output_max_element_count=-1`;
    const through = (reader: string): Outcome =>
      execute("bash", ["-o", "pipefail", "-c", `${line} | ${reader}`, RT, module]);
    expect(through("(sleep 0.3; wc -w)")).toMatchObject({ status: 0, stdout: "500004\n", stderr: "" });
    expect(through("head -c 4")).toMatchObject({ status: 0, stdout: "EXEC", stderr: "" });
  });

  test("the start-up cache may be stale, cut short or impossible to write", () => {
    const runWith = (RT_CACHE_DIR: string): string =>
      execute(RT, ["run", module, ...PRODUCT], { env: { RT_CACHE_DIR } }).stdout;
    const output = "EXEC @multiply\nresult[0]: hal.buffer_view\n2x2xf32=[2 4][6 8]\n";
    expect([runWith(file("cache")), runWith(file("not-a-folder", ""))]).toEqual([output, output]);
    // Later versions of Node keep the cache themselves.
    if (!process.version.startsWith("v20.")) return;
    const path = file(`cache/start-up/${readdirSync(file("cache/start-up"))[0]}`);
    const saved = readFileSync(path, "latin1");
    expect(saved).toContain("EXEC @");
    for (const damaged of [saved.replaceAll("EXEC @", "EXIT @"), saved.slice(0, -100)]) {
      writeFileSync(path, damaged, "latin1");
      expect(runWith(file("cache"))).toBe(output);
    }
  });

  test("tracing and statistics", () => {
    const { stderr } = run("--function=traced", "--input=2xi32=5 6", "--trace_execution", "--print_statistics");
    expect(stderr).toMatch(/module\.traced.*vm\.call/);
    expect(stderr).toContain("=== seen ===\n2xi32=5 6\n");
    expect(stderr).toMatch(/Device: local-task\n.* ([1-9]\d*)B allocated \/ +\1B freed \/ +0B live/);
  });

  test("a profile has the call, and the kernels of each device", () => {
    const { stderr } = run(...PRODUCT, `--profile=${file("profile.json")}`);
    expect(stderr).toMatch(/% +1 .* multiply_dispatch_0/);
    const { traceEvents } = JSON.parse(readFileSync(file("profile.json"), "utf8")) as {
      traceEvents: { cat?: string }[];
    };
    expect(new Set(traceEvents.flatMap(({ cat }) => cat ?? []))).toEqual(new Set(["call", "queue", "kernel"]));
  });
});

test("rt benchmark finds its own count of iterations, and saves percentiles and peak memory", () => {
  const flags = ["--benchmark_min_time=0.02s", `--benchmark_out=${file("out.json")}`, "--benchmark_context=build=7"];
  const { stderr } = execute(RT, ["benchmark", module, ...PRODUCT, ...flags, "--batch_szie=2"]);
  expect(stderr).toContain("warning: flag --batch_szie not recognized; did you mean --batch_size?");
  expect(stderr).toMatch(/percentiles of multiply: p50 .*, p99 .*; peak memory/);
  const { context, benchmarks } = JSON.parse(readFileSync(file("out.json"), "utf8"));
  const [{ iterations, real_time, p50_time, p99_time, peak_device_bytes }] = benchmarks;
  expect(context.build).toBe("7");
  expect(iterations * real_time).toBeGreaterThanOrEqual(20);
  expect(p50_time).toBeGreaterThan(0);
  expect(p99_time).toBeGreaterThanOrEqual(p50_time);
  expect(peak_device_bytes).toBeGreaterThanOrEqual(48);
});

describe("rt check", () => {
  const check = (...args: string[]): Outcome =>
    execute(RT, ["check", `--module=${checks}`, "--gtest_print_time=0", ...args]);

  test("each test has a fresh context", () => {
    symlinkSync(RT, file("iree-check-module"));
    const { status, stdout } = execute(file("iree-check-module"), [`--module=${checks}`, "--gtest_filter=*.good*"]);
    expect(stdout).toMatch(/\[ RUN {6}\] suite.good_equal\n\[ {7}OK \] suite.good_equal \(\d+ ms\)\n/);
    expect(stdout).toContain("[  PASSED  ] 2 tests.");
    expect(status).toBe(0);
  });

  test("a test goes on after a failure, and all are reported", () => {
    const { status, stdout } = check(`--gtest_output=xml:${file("report.xml")}`);
    expect(stdout).toContain("Expected 0 to be nonzero.");
    expect(stdout).toContain("element 1 is zero");
    expect(stdout).toContain("1 of 2 elements differ; the worst is at index 1: expected 5, but got 0");
    expect(stdout).toContain("atol=0.0001");
    expect(stdout).toContain(
      "[  PASSED  ] 2 tests.\n[  FAILED  ] 2 tests, listed below:\n[  FAILED  ] suite.bad_values",
    );
    expect(readFileSync(file("report.xml"), "utf8")).toContain('<testsuite name="suite" tests="4" failures="2">');
    expect(status).toBe(1);
  });

  test("--expect_failure turns the exit code round", () => {
    expect([check("--expect_failure").status, check("--expect_failure", "--gtest_filter=-*bad*").status]).toEqual([
      0, 1,
    ]);
  });

  test("a function with arguments is no test", () => {
    expect(execute(RT, ["check", module])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("no inputs or outputs"),
    });
  });
});

test("rt devices lists the CPU, and says why a driver has no device", () => {
  const { status, stdout } = execute(RT, ["devices", `--hip_dylib_path=${file("no-such-folder")}`]);
  expect(stdout).toMatch(/^local-task/m);
  expect(stdout).toMatch(/^hip: .*no-such-folder/ms);
  expect(status).toBe(0);
});

test("a misspelt command gets a suggestion", () => {
  expect(execute(RT, ["benchmrak"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("did you mean rt benchmark?"),
  });
});

test.each(["run", "benchmark", "dump"])("rt %s knows every flag of IREE's tool", async (command) => {
  const names = (help: string): string[] => [...help.matchAll(/(?<=^|^# |\[| )--([a-z]\w*)/gm)].map(([, name]) => name);
  const theirs = execute(await peerTool(`iree-${command}-module`), ["--help"]).stdout.match(/^(# | +\[)?--\w+/gm) ?? [];
  const ours = new Set(["help", ...names(execute(RT, [command, "--help"]).stdout)]);
  expect(theirs.length).toBeGreaterThan(4);
  expect(names(theirs.join("\n")).filter((name) => !ours.has(name))).toEqual([]);
});
