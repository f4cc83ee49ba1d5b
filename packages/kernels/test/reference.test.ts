// Each kernel against a plain reference in f64. RT_TEST_SEED and RT_TEST_CASES ask for other cases, and for more.
import { execFileSync, spawnSync } from "node:child_process";
import {
  attention,
  conv,
  cpuInstructionSets,
  depthwise,
  linear,
  linearBlocks,
  pool,
  recurrent,
  rotary,
} from "@rt/kernels/internal";
import { expect, test } from "vitest";
import { encodeJob, runnerPath } from "../runner/job.ts";
import { attentionCase } from "./cases/attention.ts";
import { convCase, deepConvCase, depthwiseCase, poolCase, squareConvCase } from "./cases/images.ts";
import { cacheWriteCase, pagedAttentionCase } from "./cases/paged.ts";
import { activationCase, linearCase, matmulCase } from "./cases/products.ts";
import * as quantized from "./cases/quantized.ts";
import { recurrentCase } from "./cases/recurrent.ts";
import { findMistake, Random } from "./cases/random.ts";
import { normCase, rotaryCase, softmaxCase } from "./cases/rows.ts";

const SEED = Number(process.env.RT_TEST_SEED ?? 1);
const CASES = Number(process.env.RT_TEST_CASES ?? 120);

const SETS = Object.keys(cpuInstructionSets());
const COMMANDS = [
  ...SETS.map((set) => [runnerPath(), "check", set]),
  ...(process.env.RT_TEST_SANITIZERS ? SETS.map((set) => [runnerPath("asan"), "check", set]) : []),
  ...(process.env.RT_TEST_NEON
    ? ["neon", "neondot"].map((set) => [
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        runnerPath("arm64"),
        "check",
        set,
      ])
    : []),
];

const resultFor = ({ Result = Float32Array, expected, resultLength = expected.length }) => new Result(resultLength);

/** Each case's status and result, from what the runner wrote. */
function decode(cases, output) {
  let at = 0;
  return cases.map((each) => {
    const [status, result] = [output[at], resultFor(each)];
    new Uint8Array(result.buffer).set(output.subarray(at + 4, (at += 4 + result.byteLength)));
    return { status, result };
  });
}

function encode(random, each) {
  const { kernel, scalars, tensors } = each;
  const contents = { y: resultFor(each).fill(random.pick([NaN, 1e30, 77])), ...tensors };
  const lengths = Object.fromEntries(Object.entries(contents).map(([name, data]) => [name, data.length]));
  const [groups, threads] = [random.pick([1, 2, 96, random.int(1, 300)]), random.pick([1, 2, 16, random.int(1, 64)])];
  const arrays = kernel.tensors.flatMap(({ name }) => contents[name] ?? []);
  const bytes = arrays.map((data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  return [encodeJob({ kernel, scalars, lengths, groups, threads }), ...bytes];
}

/** Gives each case's mistake, or undefined. */
function run(cases, input, [file, ...args]) {
  const { stdout, stderr, error } = spawnSync(file, args, { input, maxBuffer: Infinity });
  return decode(cases, stdout ?? Buffer.of()).map(({ status, result }, index) => {
    if (status === undefined) return `crashed: ${error ?? ""} ${stderr}`;
    return status === 0 ? "refused" : findMistake(cases[index], cases[index].read?.(result) ?? result);
  });
}

function check(cases, input, command) {
  for (const [index, mistake] of run(cases, input, command).entries()) {
    if (mistake) expect.fail(`${command.join(" ")}: ${JSON.stringify(cases[index].scalars)}: ${mistake}`);
  }
}

const KINDS = [
  ["linear in f32", 2, (random) => linearCase(random, "f32")],
  ["linear in f16", 0.5, (random) => linearCase(random, "f16")],
  ["linear in bf16", 0.5, (random) => linearCase(random, "bf16")],
  ["linear in bf16 precision", 1, (random) => linearCase(random, "bf16Pairs")],
  ["each activation", 0.25, activationCase],
  ["matmul", 1, matmulCase],
  ["attention", 1.5, attentionCase],
  ["cache write", 0.1, cacheWriteCase],
  ["paged attention", 0.15, pagedAttentionCase],
  ["norm", 1, normCase],
  ["softmax", 1, softmaxCase],
  ["rotary", 1, rotaryCase],
  ["conv", 1.5, (random) => convCase(random, false)],
  ["conv of 3 by 3", 0.3, squareConvCase],
  ["conv with a deep window", 0.05, deepConvCase],
  ["transposed conv", 1, (random) => convCase(random, true)],
  ["depthwise", 1.5, depthwiseCase],
  ["pool", 1, poolCase],
  ["linear in blocks", 1, quantized.blocksCase],
  ["range", 0.3, quantized.rangeCase],
  ["quantize", 0.3, quantized.quantizeCase],
  ["product of integers", 0.6, quantized.integerProductCase],
  ["product of integers to bytes", 0.6, quantized.integerProductToBytesCase],
  ["recurrent", 0.6, recurrentCase],
];

test.each(KINDS)("%s agrees with the reference", { timeout: 0 }, (_, share, makeCase) => {
  const random = new Random(SEED);
  // In batches, so that a long run needs no more memory.
  for (let left = Math.ceil(share * CASES); left > 0; left -= 250) {
    const cases = Array.from({ length: Math.min(left, 250) }, (_, index) => makeCase(random, index));
    const input = Buffer.concat(cases.flatMap((each) => encode(random, each)));
    for (const command of COMMANDS) check(cases, input, command);
  }
});

test.each(KINDS)("%s gives the same bits however it is shared", (_, share, makeCase) => {
  const random = new Random(SEED + 1);
  const cases = Array.from({ length: Math.ceil(share * 30) }, (_, index) => makeCase(random, index));
  const inputs = [0, 1].map(() => Buffer.concat(cases.flatMap((each) => encode(random, each))));
  for (const set of SETS) {
    const [first, second] = inputs.map((input) => {
      const output = execFileSync(runnerPath(), ["check", set], { input, maxBuffer: Infinity });
      return decode(cases, output).map(({ result }) => result);
    });
    expect(
      first.findIndex((result, index) => result.some((value, i) => !Object.is(value, second[index][i]))),
      set,
    ).toBe(-1);
  }
});

const STEPS = { strideHeight: 1, strideWidth: 1, dilationHeight: 1, dilationWidth: 1 };

test.each([
  [linear.f32, {}, { activation: 10 }],
  [linear.bf16Pairs, {}, { residualMode: 3 }],
  [attention, { batch: 1, heads: 4, keyHeads: 2 }, { keyHeads: 3 }],
  [rotary, { size: 2 }, { size: 3 }],
  [conv, { ...STEPS, channels: 4, groups: 2 }, { groups: 3 }],
  [conv, { ...STEPS, groups: 1 }, { groups: 0 }],
  [depthwise, STEPS, { strideWidth: 0 }],
  [pool, STEPS, { mode: 3 }],
  [linearBlocks, { bits: 4, blockSize: 32 }, { bits: 5 }],
  [linearBlocks, { bits: 8, blockSize: 16 }, { blockSize: 8 }],
  [recurrent, { directions: 1 }, { cell: 5 }],
])("$symbol refuses a scalar that has no meaning", (kernel, scalars, wrong) => {
  const cases = [scalars, { ...scalars, ...wrong }].map((each) => ({ kernel, scalars: each, expected: [] }));
  const input = Buffer.concat(cases.flatMap((each) => encode(new Random(SEED), each)));
  for (const command of COMMANDS) expect(run(cases, input, command)).toEqual([undefined, "refused"]);
});

test.each([cacheWriteCase, pagedAttentionCase])("a table that leads out of a paged cache is refused", (makeCase) => {
  const random = new Random(SEED);
  let good;
  do good = makeCase(random);
  while (!(good.tensors.sequences[1] > 0));
  const { pages, tableWidth } = good.scalars;
  const changes = [
    [0, -1],
    [0, 16 * tableWidth],
    [1, 0],
    [2, -1],
    [2, pages],
  ];
  const cases = changes.map(([at, value]) => {
    return { ...good, tensors: { ...good.tensors, sequences: good.tensors.sequences.with(at, value) } };
  });
  const input = Buffer.concat(cases.flatMap((each) => encode(random, each)));
  for (const command of COMMANDS) expect(run(cases, input, command)).toEqual(changes.map(() => "refused"));
});
