// An ONNX model whose structure depends on its inputs is compiled for those of the command line.
import type { CompileOptions } from "@rt/compiler-bridge";
import type { Argument } from "@rt/compiler-bridge/internal";
import { elementCount } from "@rt/hal/internal";
import { loadCompilerBridge } from "../lazy.ts";
import { codecOf } from "../values/codec.ts";
import { parseValues } from "../values/parse-value.ts";
import { dataOf, type HostArray } from "../values/value.ts";

function argumentOf(name: string, array: HostArray): Argument {
  const { shape, dtype } = array;
  const integers = (): number[] =>
    Array.from({ length: elementCount(shape) }, (_, index) => Number(codecOf(dtype).read?.(dataOf(array), index)));
  return { name, shape, integers: /^[su]?i\d/.test(dtype) ? integers : undefined };
}

export class Fitting {
  private level = 0;
  private hasOnnx = false;

  constructor(private readonly texts: readonly string[]) {}

  /** The option `inputs` for compiling the file at `path`. */
  async inputsOf(path: string): Promise<CompileOptions["inputs"]> {
    if (!/\.onnx$/i.test(path)) return undefined;
    this.hasOnnx = true;
    if (this.level === 0) return undefined;
    const { describeOnnx, fixInputs } = loadCompilerBridge();
    const { inputs } = await describeOnnx(path);
    const values = parseValues(this.texts, "r".repeat(inputs.length), "input");
    const args = values.flatMap((value, index) =>
      "array" in value ? [argumentOf(inputs[index].name, value.array)] : [],
    );
    return fixInputs(this.level, args);
  }

  /** Fixes more of the inputs from now on, where that may help against `error`. */
  tighten(error: unknown): boolean {
    if (!this.hasOnnx || this.texts.length === 0) return false;
    const { needsMoreFixed, MAX_FIXING_LEVEL } = loadCompilerBridge();
    return needsMoreFixed(error) && ++this.level <= MAX_FIXING_LEVEL;
  }
}
