import { RtError } from "@rt/base";
import { statSync } from "node:fs";
import { withContext } from "../failure.ts";
import { readWhole, saveFile } from "../files.ts";
import type { FlagValues } from "../flags/spec.ts";
import type { RESULT_FLAGS } from "../flags/tables.ts";
import { loadIo } from "../lazy.ts";
import { print, printError } from "../terminal.ts";
import { plural, unquote } from "../text.ts";
import { compareValues, type Tolerance } from "../values/compare.ts";
import { formatValue, formatValues, typeNameOf } from "../values/format.ts";
import { parseValues } from "../values/parse-value.ts";
import type { HostArray, HostValue } from "../values/value.ts";

export type ResultFlags = FlagValues<typeof RESULT_FLAGS>;

function arrayToWrite(value: HostValue): HostArray {
  if ("array" in value) return value.array;
  if (value.kind === "null") return { dtype: "i8", shape: [0], bytes: new Uint8Array(0) };
  throw new RtError("INVALID_ARGUMENT", `expected a tensor, a buffer or a number, but got a ${typeNameOf(value)}`);
}

function contentToKeep(path: string): Uint8Array[] {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ? [readWhole(path, "the file")] : [];
}

/** Each file is written once, whole, after every output has been found fit for its place. */
function writeOutputs(
  results: readonly HostValue[],
  targets: readonly string[],
  show: (value: HostValue) => void,
): void {
  const files = new Map<string, Uint8Array[]>();
  targets.forEach((target, index) => {
    if (target === "") return;
    if (target === "-") return show(results[index]);
    withContext(`while handling --output=${target}`, () => {
      if (!/^[@+]./.test(target)) throw new RtError("INVALID_ARGUMENT", "expected @FILE, +FILE, - or nothing");
      const path = unquote(target.slice(1));
      const array = arrayToWrite(results[index]);
      const before = target.startsWith("+") ? (files.get(path) ?? contentToKeep(path)) : [];
      files.set(path, [...before, path.endsWith(".npy") ? loadIo().encodeNpy(array) : array.bytes]);
    });
  });
  for (const [path, parts] of files) saveFile(path, parts);
}

function toleranceOf(dtype: string, flags: ResultFlags): Tolerance | undefined {
  if (flags.equality_mode === "exact") return undefined;
  const absolute = {
    f16: Math.fround(flags.expected_f16_threshold),
    bf16: Math.fround(flags.expected_bf16_threshold),
    f32: Math.fround(flags.expected_f32_threshold),
    f64: flags.expected_f64_threshold,
  }[dtype];
  return absolute === undefined ? { absolute: 0, relative: 0 } : { absolute, relative: flags.expected_rtol };
}

function checkResults(results: readonly HostValue[], letters: string, flags: ResultFlags): boolean {
  const expected = parseValues(flags.expected_output, letters, "expected_output");
  if (expected.length !== results.length) {
    print(`[FAILED] expected ${expected.length} list elements but ${results.length} provided\n`);
    return false;
  }
  let allMatch = true;
  results.forEach((result, index) => {
    const difference = compareValues(expected[index], result, (dtype) => toleranceOf(dtype, flags));
    if (!difference) return;
    allMatch = false;
    print(`[FAILED] result[${index}]: ${difference.report}\n`);
    // On stderr, so that stdout stays as IREE's tools write it.
    if (difference.detail) printError(`result[${index}]: ${difference.detail}\n`);
  });
  if (allMatch) print("[SUCCESS] all function outputs matched their expected values.\n");
  return allMatch;
}

/** Prints, writes or checks the results, as the flags ask. Gives the exit code. */
export function processResults(results: readonly HostValue[], letters: string, flags: ResultFlags): number {
  const limit = flags.output_max_element_count < 0 ? Infinity : flags.output_max_element_count;
  if (flags.expected_output.length > 0) {
    // The check comes first, as an output may replace the file that holds what was expected.
    const allMatch = checkResults(results, letters, flags);
    writeOutputs(results, flags.output.slice(0, results.length), () => {});
    return allMatch ? 0 : 1;
  }
  if (flags.output.length === 0) {
    print(formatValues("result", results, limit));
  } else if (flags.output.length === results.length) {
    writeOutputs(results, flags.output, (value) => print(`${formatValue(value, limit)}\n`));
  } else {
    const counts = `the function has ${plural(results.length, "result")}, but got ${flags.output.length} --output flags`;
    throw new RtError("OUT_OF_RANGE", `${counts}; an empty --output= skips a result`);
  }
  return 0;
}
