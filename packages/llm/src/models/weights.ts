// The tensors of a checkpoint's files, with their shapes and types checked.
import { RtError } from "@rt/base";
import { elementsOfBytes, readerOf } from "@rt/graph/internal";
import type { ParameterInfo, Parameters } from "@rt/io";
import { BLOCK_TYPES, dequantize } from "./blocks.ts";

export const FREQUENCY_DIVISORS = "rope_freqs.weight";

const FLOAT_TYPES = ["f32", "f16", "bf16"] as const;
export type FloatType = (typeof FLOAT_TYPES)[number];

/** A matrix, or a vector as its one row. */
export class Weight {
  readonly name: string;
  readonly type: string;
  readonly rows: number;
  readonly columns: number;
  readonly rowBytes: number;
  /** What `copyRow` gives: the type itself, or f32 where that is quantized. */
  readonly floatType: FloatType;

  constructor(
    private readonly parameters: Parameters,
    { name, dtype = "", shape = [], byteLength }: ParameterInfo,
  ) {
    [this.name, this.type] = [name, dtype];
    [this.rows, this.columns] = shape.length === 1 ? [1, shape[0]] : shape;
    this.rowBytes = byteLength / this.rows;
    this.floatType = FLOAT_TYPES.find((type) => type === dtype) ?? "f32";
  }

  bytes(first: number = 0, count: number = this.rows): Uint8Array {
    return this.parameters.read(this.name, { offset: first * this.rowBytes, length: count * this.rowBytes });
  }

  copyRow(row: number, target: Uint8Array, targetRow: number): void {
    const { name, columns, rowBytes } = this;
    if (this.floatType === this.type) {
      const own = target.subarray(targetRow * rowBytes, (targetRow + 1) * rowBytes);
      this.parameters.readInto(name, own, { offset: row * rowBytes });
    } else {
      this.floats(row, new Float32Array(target.buffer, target.byteOffset + 4 * targetRow * columns, columns));
    }
  }

  /** The values of as many rows as `target` has room for. */
  floats(first: number = 0, target: Float32Array = new Float32Array(this.rows * this.columns)): Float32Array {
    const [bytes, blockType] = [this.bytes(first, target.length / this.columns), BLOCK_TYPES[this.type]];
    if (blockType) {
      dequantize(blockType, bytes, target);
    } else {
      const read = readerOf(this.type as FloatType, elementsOfBytes(this.type as FloatType, bytes));
      for (let at = 0; at < target.length; at++) target[at] = read(at) as number;
    }
    return target;
  }
}

export class Weights {
  readonly #listed: ReadonlyMap<string, ParameterInfo>;
  readonly #found = new Set<string>();

  /** Borrows the parameters. */
  constructor(
    private readonly parameters: Parameters,
    private readonly label: string,
  ) {
    this.#listed = new Map(parameters.list().map((info) => [info.name, info]));
  }

  has(name: string): boolean {
    return this.#listed.has(name);
  }

  /** A size of `undefined` stands for any above 0. */
  find(name: string, expected: readonly (number | undefined)[]): Weight | undefined {
    const info = this.#listed.get(name);
    if (!info) return undefined;
    const { shape = [], dtype = "" } = info;
    const blockType = BLOCK_TYPES[dtype];
    if (!blockType && !FLOAT_TYPES.includes(dtype as FloatType)) {
      const known = [...FLOAT_TYPES, ...Object.keys(BLOCK_TYPES)].join(", ");
      throw new RtError("UNIMPLEMENTED", `${name} of ${this.label} has the type ${dtype}, but rt runs only ${known}`);
    }
    const fits =
      shape.length === expected.length && shape.every((size, axis) => size > 0 && size === (expected[axis] ?? size));
    if (!fits || shape[shape.length - 1] % (blockType?.elements ?? 1) !== 0) {
      const wanted = expected.map((size) => size ?? "?").join("x");
      throw new RtError(
        "INVALID_ARGUMENT",
        `${name} of ${this.label} is ${shape.join("x")} of ${dtype}, but the model's config asks for ${wanted}`,
      );
    }
    this.#found.add(name);
    return new Weight(this.parameters, info);
  }

  get(name: string, expected: readonly (number | undefined)[]): Weight {
    const weight = this.find(name, expected);
    if (weight) return weight;
    throw new RtError("NOT_FOUND", `${this.label} has no tensor ${name}`);
  }

  /** The names that nobody has asked for. */
  unused(): string[] {
    return [...this.#listed.keys()].filter((name) => !this.#found.has(name));
  }
}
