// The CUDA kernels on an emulator, against the references of the CPU's. RT_TEST_LARGE=1 takes every form, not a sample.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cudaFolder, cudaSource } from "@rt/kernels/internal";
import { afterAll, beforeAll, expect, test } from "vitest";
import { everyProgram, jobsOf, KINDS, mistakeOf, programsOf } from "./cuda/jobs.ts";

const SEED = Number(process.env.RT_TEST_SEED ?? 1);
const CASES = Number(process.env.RT_TEST_CASES ?? 12);
const EMULATOR = join(import.meta.dirname, "cuda");

/** Products have every tile in each precision for each kind of operands. These cover each of the three. */
const SAMPLE =
  /^linear_f32_\d+x\d+(_in_tf32)?$|^linear_(b?f16)_(4x16|64x64_in_\2)$|^(conv|matmul)_(16x32|64x64)$|^conv_(transpose_16x32|32x32_in_bf16)$|^linear_._bits_(by_rows|16x32|64x64_in_f16)$|^linear_of_(f16|bf16_16x)|^to_b?f16_(norm_by_32|paged_attention_64_in_tf32)|^(?!linear|conv|matmul|to_)/;
const jobs = KINDS.map((kind) =>
  jobsOf(kind, SEED, kind[2].length > 2 ? CASES : 3 * CASES).filter(
    ({ form }) => process.env.RT_TEST_LARGE || SAMPLE.test(form.name),
  ),
);
const programs = programsOf(jobs.flat());
const names = programs.flatMap(({ forms }) => forms.map(({ name }) => name));
const folder = mkdtempSync(join(tmpdir(), "rt-cuda-"));

beforeAll(() => {
  const main = `int main() { return emulator::Serve({${names.map((name) => `emulator::Enter<${name}>`)}}); }`;
  writeFileSync(join(folder, "main.cc"), ['#include "emulator.h"', ...programs.map(cudaSource), main].join("\n"));
  // Fortified, longjmp refuses to change stacks.
  const flags = [
    "-std=c++20",
    "-O1",
    "-w",
    "-U_FORTIFY_SOURCE",
    "-fno-strict-aliasing",
    `-I${EMULATOR}`,
    `-I${cudaFolder()}`,
  ];
  execFileSync("c++", [...flags, "main.cc", join(EMULATOR, "emulator.cc"), "-o", "emulator"], { cwd: folder });
}, 0);

afterAll(() => rmSync(folder, { recursive: true }));

function encode({ form, blocks, arrays, words }) {
  const head = [names.indexOf(form.name), blocks, form.threads, form.sharedBytes, arrays.length, words.length];
  const numbers = BigInt64Array.from([...head, ...arrays.map(({ byteLength }) => byteLength), ...words], BigInt);
  return [numbers, ...arrays].map((data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
}

test.each(KINDS.map(([name], index) => [name, jobs[index]]))(
  "%s agrees with the reference",
  { timeout: 0 },
  (_, own) => {
    const input = Buffer.concat(own.flatMap(encode));
    const { stdout, stderr, signal } = spawnSync(join(folder, "emulator"), { input, maxBuffer: Infinity });
    let at = 0;
    for (const job of own) {
      const bytes = stdout.subarray(at, (at += job.arrays.at(-1).byteLength));
      expect(
        at > stdout.length ? `${job.form.name} crashed: ${signal} ${stderr}` : mistakeOf(job, bytes),
      ).toBeUndefined();
    }
    expect([signal, at > 0]).toEqual([null, true]);
  },
);

test("no form needs more shared memory than every card has", () => {
  const forms = everyProgram().flatMap((each) => each.forms);
  expect(forms.filter(({ sharedBytes }) => sharedBytes > 99 << 10)).toEqual([]);
});
