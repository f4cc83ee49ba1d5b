// Each CUDA form with cases for it, for the emulator and for a real GPU.
import { cudaPlannerOf, floatBits } from "@rt/kernels/internal";
import { NUMBERS } from "../../../../test/support/cuda.ts";
import { attentionCase } from "../cases/attention.ts";
import { linearOfHalvesCase, rounded } from "../cases/halves.ts";
import { convCase, depthwiseCase, poolCase } from "../cases/images.ts";
import { cacheWriteCase, pagedAttentionCase } from "../cases/paged.ts";
import { activationCase, linearCase, matmulCase } from "../cases/products.ts";
import * as quantized from "../cases/quantized.ts";
import { recurrentCase } from "../cases/recurrent.ts";
import { findMistake, Random, SUM_ERROR } from "../cases/random.ts";
import { reduceCase } from "../cases/reduce.ts";
import { normCase, rotaryCase, softmaxCase } from "../cases/rows.ts";

const ROUNDED = ["f32", "tf32", "f16", "bf16"];
/** Of a product of two rounded operands, as a share of it. */
const ROUNDING_ERRORS = { tf32: 2 ** -9, f16: 2 ** -10, bf16: 2 ** -7 };

function unroundedBlocksCase(random) {
  const made = quantized.blocksCase(random);
  return made.scalars.roundsX ? unroundedBlocksCase(random) : made;
}

/** Each has a name, what makes a case, and the precisions that change its forms. */
export const KINDS = [
  ["linear in f32", (random) => linearCase(random, "f32"), ROUNDED],
  ["linear in f16", (random) => linearCase(random, "f16"), ROUNDED],
  ["linear in bf16", (random) => linearCase(random, "bf16"), ROUNDED],
  ["each activation", activationCase, ["f32"]],
  ["matmul", matmulCase, ROUNDED],
  ["conv", (random) => convCase(random, false), ROUNDED],
  ["transposed conv", (random) => convCase(random, true), ROUNDED],
  ["attention", attentionCase, ["f32", "tf32"]],
  ["norm", normCase, ["f32"]],
  ["softmax", softmaxCase, ["f32"]],
  ["rotary", rotaryCase, ["f32"]],
  ["depthwise", depthwiseCase, ["f32"]],
  ["pool", poolCase, ["f32"]],
  ["linear with blocks", unroundedBlocksCase, ROUNDED],
  ["range", quantized.rangeCase, ["f32"]],
  ["quantize", quantized.quantizeCase, ["f32"]],
  ["integer product", quantized.integerProductCase, ["f32"]],
  ["integer product to bytes", quantized.integerProductToBytesCase, ["f32"]],
  ["cache write", cacheWriteCase, ["f32"]],
  ["paged attention", pagedAttentionCase, ["f32", "tf32"]],
  ...["f16", "bf16"].flatMap((type) => [
    [`linear of ${type}`, (random) => linearOfHalvesCase(random, type), [type]],
    [`norm to ${type}`, (random) => rounded(normCase(random), type), [type]],
    [`paged attention to ${type}`, (random) => rounded(pagedAttentionCase(random), type), ["f32", type]],
  ]),
  ...["f32", "i32", "i64"].map((type) => [`reduce in ${type}`, (random) => reduceCase(random, type), ["f32"]]),
  ["recurrent", recurrentCase, ["f32"]],
];

/** A job is a case on one form. Every form is right for any sizes, so each gets the cases that suit the others too. */
export function jobsOf([, makeCase, precisions], seed, count) {
  const random = new Random(seed);
  return Array.from({ length: count }, (_, index) => makeCase(random, index)).flatMap((each) => {
    const { kernel, expected, read, Result = Float32Array, resultLength = expected.length } = each;
    const scalars = Object.fromEntries(kernel.scalars.map((name) => [name, each.scalars[name] ?? 0]));
    const contents = {
      y: new Result(new Uint8Array(resultLength * Result.BYTES_PER_ELEMENT).fill(77).buffer),
      ...each.tensors,
    };
    const operands = {
      arrays: kernel.tensors.map(({ name }) => contents[name] ?? new Float32Array(0)),
      words: Object.entries(scalars).map(([name, value]) => (kernel.floats.includes(name) ? floatBits(value) : value)),
    };
    const launches = precisions.flatMap((precision) => cudaPlannerOf(kernel)(scalars, NUMBERS, precision).launches);
    return [...new Map(launches.map((launch) => [launch.form.name, launch])).values()].map(({ form, blocks }) => {
      const factor = 1 + (ROUNDING_ERRORS[/_in_(\w+)$/.exec(form.name)?.[1]] ?? 0) / SUM_ERROR;
      return {
        kernel,
        scalars,
        form,
        blocks,
        expected,
        read,
        bound: Array.from(each.bound, (bound, at) => bound * factor + (each.rounding?.[at] ?? 0)),
        ...operands,
      };
    });
  });
}

/** Says what is wrong with the bytes that a job left in y. */
export function mistakeOf(job, bytes) {
  const y = job.arrays.at(-1);
  const result = new y.constructor(Uint8Array.from(bytes.subarray(0, y.byteLength)).buffer);
  const mistake = findMistake(job, job.read?.(result) ?? result);
  return mistake && `${job.form.name}: ${JSON.stringify(job.scalars)}: ${mistake}`;
}

/** The programs that hold the forms of `jobs`. */
export function programsOf(jobs) {
  return [...new Set(jobs.map(({ kernel }) => kernel))].map((kernel) => {
    const forms = new Map(jobs.filter((job) => job.kernel === kernel).map(({ form }) => [form.name, form]));
    return { name: kernel.symbol, kernel, forms: [...forms.values()] };
  });
}

/** Every form of each kernel that has cases. Some depend on the size of a head, or on the bits of a weight. */
export function everyProgram() {
  const launches = KINDS.flatMap(([, makeCase, precisions]) => {
    const { kernel, scalars } = makeCase(new Random(1), 0);
    const sized = [32, 64, 128, 256, 512].map((headSize) => ({
      ...scalars,
      headSize,
      valueSize: headSize,
      bits: headSize > 32 ? 4 : 8,
    }));
    const plans = precisions.flatMap((precision) =>
      sized.map((each) => cudaPlannerOf(kernel)(each, NUMBERS, precision)),
    );
    return plans.flatMap((plan) => plan.launches.map(({ form }) => ({ kernel, form })));
  });
  return programsOf(launches);
}
