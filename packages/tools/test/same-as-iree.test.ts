// Each command line goes to IREE's tool, and to rt through a link of that tool's name.
import { encodeNpy } from "@rt/io";
import { copyFileSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/files.ts";
import { compileFixture, CPU_FLAGS, peerTool } from "../../../test/support/toolchain.ts";
import { execute, fixture, RT } from "./command.ts";

const file = scratchFolder();
const TOOLS = ["iree-run-module", "iree-benchmark-module", "iree-dump-module"];

const ADD = `func.func @add(%x: tensor<2xi32>) -> tensor<2xi32> {
  %sum = arith.addi %x, %x : tensor<2xi32>
  return %sum : tensor<2xi32>
}`;

function noise(byteLength: number): Uint8Array {
  let state = 1;
  return Uint8Array.from({ length: byteLength }, () => (state = (state * 48271) % 0x7fffffff) >> 8);
}

beforeAll(async () => {
  copyFileSync(await fixture("functions"), file("m.vmfb"));
  copyFileSync(
    await compileFixture({ text: ADD }, [...CPU_FLAGS, "--iree-execution-model=async-external"]),
    file("async.vmfb"),
  );
  for (const tool of TOOLS) symlinkSync(RT, file(tool));
  const floats = (...values: number[]) => ({
    dtype: "f32",
    shape: [2, 2],
    bytes: new Uint8Array(Float32Array.from(values).buffer),
  });
  file("two.npy", encodeNpy([floats(1, 2, 3, 4), floats(0.5, 0, -1, 8)]));
  file("noise.bin", noise(1 << 14));
  file("halves.bin", new Uint8Array(Uint16Array.from({ length: 1 << 16 }, (_, bits) => bits).buffer));
  file(
    "bytes.bin",
    Uint8Array.from({ length: 256 }, (_, bits) => bits),
  );
  file(
    "run.flags",
    '# A comment.\r\n--function=multiply\r\n\r\n  --input="2x2xf32=1 2 3 4"\r\n--input = 2x2xf32=2\r\n',
  );
});

/** Words are parted by "|". What the tool writes to out.npy and out.bin counts as output. */
async function compare(tool: string, line: string, exitCode: number, mask = (text: string) => text): Promise<void> {
  const [ours, theirs] = [file(tool), await peerTool(tool)].map((program) => {
    const input = line.includes("--module=-") ? readFileSync(file("m.vmfb")) : undefined;
    const { status, stdout } = execute(program, line.split("|"), { cwd: file(""), input });
    const written = ["out.npy", "out.bin"].filter((name) => exitCode === 0 && line.includes(name));
    const files = written.map((name) => readFileSync(file(name), "hex"));
    for (const name of written) rmSync(file(name));
    return { status, stdout: mask(stdout), files };
  });
  expect(ours).toEqual(theirs);
  expect(ours.status).toBe(exitCode);
}

const ECHO = "--module=m.vmfb|--function=echo";
const SWAP = "--module=m.vmfb|--function=swap";
const MULTIPLY = "--module=m.vmfb|--function=multiply";
const PRODUCT = `${MULTIPLY}|--input=2x2xf32=1,2,3,4|--input=2x2xf32=2`;
const NUMBERS = "--module=m.vmfb|--function=numbers";
const ALL = "--output_max_element_count=100000";

describe("iree-run-module", () => {
  test.each([
    PRODUCT,
    `${PRODUCT}|--device=local-sync`,
    `${PRODUCT}|--device=local-task://|--task_topology_group_count=2|--device_allocator=caching|--module_mode=mmap`,
    "--module=m.vmfb|--flagfile=run.flags",
    "--module=-|--function=nothing",
    "--module=async.vmfb|--function=add|--input=2xi32=4 -5",
    "--module=m.vmfb|--function=list|--input=2xi8=1 2",
    "--module=m.vmfb|--function=storage|--input=&3xi16=1 2 3",
    "--module=m.vmfb|--function=storage|--input=&3xi16=1 2 3|--output=@out.npy",
    `${NUMBERS}|--input=-7|--input=9007199254740993|--input=1e10|--input=0.1`,
    `${NUMBERS}|--input=0xFFFFFFFF|--input=(null)|--input=-inf|--input=nan`,
    `${NUMBERS}|--input=1|--input=2|--input=3|--input=4|--output=@out.npy|--output=+out.npy|--output=@out.bin|--output=-`,
    `${SWAP}|--input=f32=1.5|--input=2x1x2xi32=[[1 2]][[3 4]]`,
    `${SWAP}|--input=0x3xf32=|--input=2x0xi8`,
    `${SWAP}|--input=2x3xf64|--input=3xsi16=-9`,
    `${SWAP}|--input=3xi8=-128 255 0x10|--input=2xui64=18446744073709551615,010`,
    `${SWAP}|--input=6xf32=nan -nan inf -0 1e-40 0x1p-3|--input=4xf16=0.1 65520 6e-8 nan`,
    `${SWAP}|--input=3xbf16=0.1 3.4e38 -1e-39|--input=4xf8E4M3FN=0.3 448 500 -0.002`,
    `${SWAP}|--input=3xf8E5M2FNUZ=0.3 -0 1e9|--input=4xf8E8M0FNU=1 3 2.9 0.1`,
    `${SWAP}|--input=3xi1=01 00 01|--input=cf64=0000803F000000C0`,
    `${SWAP}|--input=2x*16=ABCD 0102|--input=i4=0C`,
    `${SWAP}|--input=4096xf32=@noise.bin|--input=2048xf64=@noise.bin|${ALL}`,
    `${SWAP}|--input=65536xf16=@halves.bin|--input=256x256xbf16=@halves.bin|${ALL}`,
    `${SWAP}|--input=256xf8E5M2=@bytes.bin|--input=256xf8E4M3FN=@bytes.bin`,
    `${SWAP}|--input=256xf8E5M2FNUZ=@bytes.bin|--input=256xf8E4M3FNUZ=@bytes.bin`,
    `${SWAP}|--input=256xf8E8M0FNU=@bytes.bin|--input=8xcf128=@noise.bin`,
    `${SWAP}|--input=3xui32=@noise.bin|--input=5xi64=+noise.bin`,
    `${SWAP}|--input=2000xi32=7|--input=40x40xi8=1`,
    `${SWAP}|--input=2x2x2xi8=1|--input=f32=1|--output_max_element_count=3`,
    `${ECHO}|--input=f32=1|--output_max_element_count=0`,
    `${SWAP}|--input=@two.npy|--input=+two.npy`,
    `${MULTIPLY}|--input=*two.npy`,
    `${SWAP}|--input=2xi8=1|--input=f32=2|--output=|--output=-`,
    `${SWAP}|--input=2x3xi1=01|--input=3xui16=1 2 3|--output=@out.npy|--output=+out.npy`,
    `${SWAP}|--input=2xf16=1 2|--input=i8=3|--output=@out.bin|--output=+out.bin`,
    `${PRODUCT}|--expected_output=2x2xf32=[2 4][6 8.00009]`,
    `${PRODUCT}|--expected_output=2x2xf32=2 4 6 8.4|--expected_f32_threshold=0.5`,
    `${PRODUCT}|--expected_output=2x2xf32=2 4 6 8.4|--expected_rtol=0.1`,
    `${SWAP}|--input=f32=nan|--input=f16=1|--expected_output=(ignored)|--expected_output=f32=nan`,
    `${ECHO}|--input=@two.npy|--expected_output=@two.npy|--equality_mode=exact`,
    "--list_devices=local-task",
  ])("%s", (line) => compare("iree-run-module", line, 0));

  test.each([
    `${PRODUCT}|--expected_output=2x2xf32=2 4 6.5 9`,
    `${PRODUCT}|--expected_output=4xf32=2 4 6 8`,
    `${PRODUCT}|--expected_output=2x2xi32=2 4 6 8`,
    `${PRODUCT}|--expected_output=2x2xf32=2 4 6 8.00001|--equality_mode=exact`,
    `${PRODUCT}|--expected_output=2x2xf32=0|--expected_output=f32=0`,
    `${SWAP}|--input=bf16=1|--input=2xi1=01|--expected_output=2xi1=01 00|--expected_output=bf16=1.02`,
    `${SWAP}|--input=i8=1|--input=i8=2|--expected_output=i8=2`,
    `${PRODUCT}|--output=-|--output=-`,
    `${PRODUCT}|--output=out.npy`,
    `${PRODUCT}|--input=f32=1`,
    `${PRODUCT}|--device=no-such-driver`,
    `${PRODUCT}|--parameters=missing.irpa|--no_such_flag`,
    `${MULTIPLY}|--input=2x2xf32=1`,
    `${MULTIPLY}|--input=4xf32=1|--input=2x2xf32=1`,
    `${MULTIPLY}|--input=2x2xi32=1|--input=2x2xf32=1`,
    `${MULTIPLY}|--input=(null)|--input=2x2xf32=1`,
    `${ECHO}|--input=3xf32=1 2`,
    `${ECHO}|--input=ui8=256`,
    `${ECHO}|--input=2xq8=1`,
    `${ECHO}|--input=@missing.npy`,
    `${ECHO}|--input=300xi8=@bytes.bin`,
    `${NUMBERS}|--input=one`,
    "--module=m.vmfb",
    "--module=m.vmfb|--function=no_such_function",
    "--module=missing.vmfb",
    "--module=noise.bin",
    "--function=echo",
  ])("%s fails", (line) => compare("iree-run-module", line, 1));
});

describe("iree-benchmark-module", () => {
  /** Hides measured figures, the host, and the fields that rt adds to JSON. */
  function mask(text: string): string {
    if (text.startsWith("{")) {
      const { context, benchmarks } = JSON.parse(text) as { context: object; benchmarks: object[] };
      const shown = benchmarks.map((row) => Object.entries(row).filter(([key]) => !/^(p\d\d|peak)_/.test(key)));
      const rows = shown.map((row) => row.map(([key, value]) => (/_time|_second/.test(key) ? key : `${key}=${value}`)));
      return JSON.stringify([Object.keys(context), rows]);
    }
    return text
      .replace(/[ \d.]{10}(?= (ms|us|ns|%) )/g, "TIME")
      .replace(/ *[\d.]+[a-zA-Z]?(\/s|%)$/gm, "RATE")
      .replace(/^("[^"]*",\d+),[^,]*,[^,]*(,\w*,,)[^,]*/gm, "$1,TIME,TIME$2RATE")
      .replace(/(ERROR OCCURRED:).*/, "$1");
  }

  const FEW = "--benchmark_min_time=5x";
  test.each<[string, number]>([
    [`${PRODUCT}|${FEW}`, 0],
    [`${PRODUCT}|${FEW}|--benchmark_repetitions=2|--time_unit=us`, 0],
    [`${PRODUCT}|${FEW}|--benchmark_repetitions=3|--benchmark_format=json`, 0],
    [`${PRODUCT}|${FEW}|--benchmark_repetitions=2|--benchmark_format=csv|--benchmark_report_aggregates_only`, 0],
    [`${PRODUCT}|${FEW}|--batch_size=4|--benchmark_counters_tabular=true|--misspelt`, 0],
    [`${PRODUCT}|${FEW}|--dispatch_statistics`, 0],
    [`${PRODUCT}|${FEW}|--enable_output_processing|--expected_output=2x2xf32=0`, 1],
    [`--module=async.vmfb|--function=add|--input=2xi32=1|${FEW}|--batch_size=3|--batch_concurrency=2`, 0],
    [`--module=m.vmfb|${FEW}`, 0],
    ["--module=m.vmfb|--benchmark_list_tests", 0],
    ["--module=m.vmfb|--benchmark_filter=-nothing", 0],
    ["--module=m.vmfb|--benchmark_list_tests|--benchmark_filter=^[[:upper:]]+[[:punct:][:digit:]]no", 0],
    ["--module=m.vmfb|--function=no_such_function", 1],
    [`${MULTIPLY}|--input=f32=1|--input=f32=1`, 1],
  ])("%s", (line, exitCode) => compare("iree-benchmark-module", line, exitCode, mask));
});

describe("iree-dump-module", () => {
  /** IREE's tool misnumbers the registers of arguments that follow a gap before a 64-bit one. */
  const mask = (text: string): string => text.replace(/%i[\d:]+: /g, "");

  test.each<[string, number]>([
    ["m.vmfb", 0],
    ["--output=metadata|m.vmfb", 0],
    ["--output=disassembly|--function=multiply|--bytecode_offsets|m.vmfb", 0],
    ["--output=flatbuffer-binary|m.vmfb", 0],
    ["--output=flatbuffer-json|m.vmfb", 0],
    ["--output=flatbuffer-json|--pretty|m.vmfb", 0],
    ["--output=no-such-mode|m.vmfb", 1],
    ["noise.bin", 1],
  ])("%s", (line, exitCode) => compare("iree-dump-module", line, exitCode, mask));
});
