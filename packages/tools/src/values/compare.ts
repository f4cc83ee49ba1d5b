import { elementCount } from "@rt/hal/internal";
import { codecOf, typeNamed } from "./codec.ts";
import { formatArray, typeNameOf } from "./format.ts";
import { formatGeneral } from "./printf.ts";
import { dataOf, formatType, typesAgree } from "./value.ts";
import type { ArrayValue, HostArray, HostValue } from "./value.ts";

/** Two numbers match where `|actual - expected| <= absolute + relative * |expected|`. */
export interface Tolerance {
  readonly absolute: number;
  readonly relative: number;
}

/** Undefined asks for equal bits. */
export type ToleranceOf = (dtype: string) => Tolerance | undefined;

export interface Mismatch {
  readonly count: number;
  readonly first: number;
  /** The element that is farthest off, or the first where there is no distance. */
  readonly worst: number;
  readonly distance: number;
}

function isNear(actual: number, expected: number, { absolute, relative }: Tolerance): boolean {
  if (actual === expected || (Number.isNaN(actual) && Number.isNaN(expected))) return true;
  return Number.isFinite(expected) && Math.abs(actual - expected) <= absolute + relative * Math.abs(expected);
}

/** Compares the first `count` elements, as the type of `actual`. */
export function findMismatch(
  expected: HostArray,
  actual: HostArray,
  tolerance: Tolerance | undefined,
  count: number = elementCount(actual.shape),
): Mismatch | undefined {
  if (Buffer.compare(expected.bytes, actual.bytes) === 0) return undefined;
  const { bits, kind } = typeNamed(actual.dtype);
  const { read } = codecOf(actual.dtype);
  const [wanted, got] = [dataOf(expected), dataOf(actual)];
  const size = bits / 8;

  function matches(index: number): boolean {
    if (read && kind !== "float") return read(got, index) === read(wanted, index);
    if (read && tolerance) return isNear(read(got, index) as number, read(wanted, index) as number, tolerance);
    for (let at = index * size; at < (index + 1) * size; at++) {
      if (expected.bytes[at] !== actual.bytes[at]) return false;
    }
    return true;
  }

  function distanceAt(index: number): number {
    // Both are numbers, or both bigints.
    const distance = read ? Math.abs(Number((read(got, index) as number) - (read(wanted, index) as number))) : 0;
    return Number.isNaN(distance) ? Infinity : distance;
  }

  const found = { count: 0, first: 0, worst: 0, distance: -1 };
  for (let index = 0; index < count; index++) {
    if (matches(index)) continue;
    if (found.count++ === 0) found.first = index;
    const distance = distanceAt(index);
    if (distance > found.distance) Object.assign(found, { worst: index, distance });
  }
  return found.count > 0 ? found : undefined;
}

function formatElement(array: HostArray, index: number): string {
  return codecOf(array.dtype).format(dataOf(array), index);
}

/** How many elements differ, and the worst one, with enough digits to tell the two values apart. */
export function describeMismatch(expected: HostArray, actual: HostArray, mismatch: Mismatch): string {
  const { count, worst, distance } = mismatch;
  const { bits, kind } = typeNamed(actual.dtype);
  const { read } = codecOf(actual.dtype);
  const show = (array: HostArray): string =>
    read && kind === "float"
      ? formatGeneral(read(dataOf(array), worst) as number, bits === 64 ? 17 : 9)
      : formatElement({ ...array, dtype: actual.dtype }, worst);
  const coordinates = actual.shape.map((extent, axis) => {
    return Math.floor(worst / elementCount(actual.shape.slice(axis + 1))) % extent;
  });
  const place = `index ${worst}${coordinates.length > 1 ? ` [${coordinates.join(", ")}]` : ""}`;
  const offBy = distance > 0 && Number.isFinite(distance) ? `, off by ${formatGeneral(distance)}` : "";
  const summary = `${count} of ${elementCount(actual.shape)} elements differ; the worst is at ${place}`;
  return `${summary}: expected ${show(expected)}, but got ${show(actual)}${offBy}`;
}

export function shapesAgree(first: HostArray, second: HostArray): boolean {
  return first.shape.join() === second.shape.join();
}

export interface Difference {
  /** In the words of IREE's tools, to follow "[FAILED] result[N]: ". */
  readonly report: string;
  /** What rt has to add. */
  readonly detail?: string;
}

function compareArrays(wanted: ArrayValue, got: ArrayValue, toleranceOf: ToleranceOf): Difference | undefined {
  const actual = got.array;
  const report = (reason: string, expected: HostArray): string =>
    `${reason}; expected that the view is equal to contents of a view of ${formatType(wanted.array)}\n` +
    `  expected:\n${formatArray(expected)}\n  actual:\n${formatArray(actual)}`;
  if (!shapesAgree(wanted.array, actual) || !typesAgree(wanted.array.dtype, actual.dtype)) {
    const reason = `metadata is ${formatType(actual)}; expected that the view matches ${formatType(wanted.array)}`;
    return { report: report(reason, wanted.array) };
  }

  const expected = wanted.array.dtype.startsWith("*") ? { ...wanted.array, dtype: actual.dtype } : wanted.array;
  const mismatch = findMismatch(expected, actual, toleranceOf(actual.dtype), wanted.knownCount);
  if (!mismatch) return undefined;
  const [shown, wantedShown] = [actual, expected].map((array) => formatElement(array, mismatch.first));
  const reason = `element at index ${mismatch.first} (${shown}) does not match the expected (${wantedShown})`;
  return {
    report:
      got.kind === "scalar"
        ? `${actual.dtype} values differ\n  expected: ${wantedShown}\n  actual: ${shown}`
        : report(reason, expected),
    detail: describeMismatch(expected, actual, mismatch),
  };
}

/** Undefined where they match. An expected null matches anything. */
export function compareValues(
  expected: HostValue,
  actual: HostValue,
  toleranceOf: ToleranceOf,
): Difference | undefined {
  if (expected.kind === "null") return undefined;
  if ("array" in expected && "array" in actual) {
    // A plain buffer has no shape or type of its own, so it takes those of what is expected of it.
    const isPlain = actual.kind.endsWith(".buffer") && actual.array.bytes.length === expected.array.bytes.length;
    const array = isPlain ? { ...expected.array, bytes: actual.array.bytes } : actual.array;
    return compareArrays(expected, { ...actual, array }, toleranceOf);
  }
  return { report: `variant types mismatch; expected ${typeNameOf(expected)} but got ${typeNameOf(actual)}` };
}
