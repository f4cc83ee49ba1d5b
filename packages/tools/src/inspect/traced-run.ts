// Calls a model that is compiled to show its values, and reports them step by step.
import { borrow } from "@rt/base/internal";
import type { CompileOptions } from "@rt/compiler-bridge";
import type { HalBufferView } from "@rt/hal/internal";
import { load, type LoadOptions, Tensor } from "@rt/runtime";
import { caller } from "@rt/vm/internal";
import { loadCompilerBridge } from "../lazy.ts";
import { isOnnx, nameCommands } from "../profile/names.ts";
import { readModule } from "../session/module-file.ts";
import { type AnyFunctions, type CallValue, discard, readView } from "../session/transfer.ts";
import type { HostArray } from "../values/value.ts";

export interface TracedRunOptions extends CompileOptions, Pick<LoadOptions, "parameters"> {
  /** The default is `main`. */
  readonly function?: string;
}

export type Inputs = readonly CallValue[] | Readonly<Record<string, CallValue>>;

export interface TracedStep {
  /** For messages, as in `node "/fc/Gemm" (Gemm)`. An input of the model has none. */
  readonly label: string | undefined;
  /** An ONNX node, or a line of the source. */
  readonly node: string;
  /** Names of earlier outputs, or of `loaded`. */
  readonly inputs: readonly string[];
  /** Inputs that no earlier step gave. */
  readonly loaded: ReadonlyMap<string, HostArray>;
  readonly outputs: ReadonlyMap<string, HostArray>;
  readonly mayBeInfinite: boolean;
}

/** Returns true to end the call. */
export type StepListener = (step: TracedStep) => boolean;
type Reader = (key: string, arrays: HostArray[]) => TracedStep | undefined;

const read = (tensor: Tensor): HostArray => readView(borrow<HalBufferView>(tensor, Tensor, "a traced tensor"));

async function onnxReader(path: string, options: CompileOptions): Promise<Reader> {
  const { values } = await loadCompilerBridge().explainOnnx(path, options);
  const byName = new Map(values.map((value) => [value.name, value]));
  return (name, [array]) => {
    const { nodes = [], inputs = [], mayBeInfinite = false } = byName.get(name) ?? {};
    const heavy = nodes.find(({ operator }) => /MatMul|Gemm|Conv/.test(operator)) ?? nodes.at(-1);
    const others =
      nodes.length > 1 ? `, fused with ${nodes.length - 1} more up to ${JSON.stringify(nodes.at(-1)?.name)}` : "";
    const label = heavy && `node ${JSON.stringify(heavy.name)} (${heavy.operator})${others}`;
    return {
      label,
      node: heavy?.name ?? name,
      inputs,
      loaded: new Map(),
      outputs: new Map([[name, array]]),
      mayBeInfinite,
    };
  };
}

/** The compiler traces each dispatch twice, as `NAME inputs` and `NAME outputs`. */
function mlirReader(lines: ReadonlyMap<string | undefined, { node: string }>): Reader {
  let loaded = new Map<string, HostArray>();
  return (key, arrays) => {
    const [, dispatch, side] = /^(?:.*::)?(.*) (input|output)s$/.exec(key) ?? [];
    const named = new Map(
      arrays.map((array, index) => [side === "input" ? `input ${index}` : `${dispatch ?? key}#${index}`, array]),
    );
    if (side === "input") return void (loaded = named);
    const node = lines.get(caller.site)?.node ?? dispatch ?? key;
    const step = {
      label: `${node} (${dispatch ?? key})`,
      node,
      inputs: [...loaded.keys()],
      loaded,
      outputs: named,
      mayBeInfinite: false,
    };
    loaded = new Map();
    return step;
  };
}

/** Gives the results by name, or undefined where the listener ended the call. */
export async function runTraced(
  path: string,
  inputs: Inputs,
  { function: name = "main", parameters, ...given }: TracedRunOptions,
  listen: StepListener,
): Promise<Map<string, HostArray> | undefined> {
  const options = { ...given, trace: true };
  const owned: unknown[] = [];
  const own = <Value>(value: Value): Value => (owned.push(value), value);
  let hasEnded = false;
  try {
    const compiled = own(await loadCompilerBridge().compile(path, options));
    const module = own(readModule(compiled.path, true));
    const toStep = isOnnx(path)
      ? await onnxReader(path, options)
      : mlirReader(await nameCommands(module, { path, options }, []));
    function traceTensors(key: string, tensors: readonly Tensor[]): void {
      const step = toStep(key, tensors.map(read));
      if (step && (hasEnded = listen(step))) throw new Error("the call was ended");
    }
    const device = options.device as LoadOptions["device"];
    const model = own(
      await load<AnyFunctions>(module, { device, parameters: parameters ?? compiled.parameters, traceTensors }),
    );
    const results = [own(await model.call(name, inputs as CallValue[]))].flat();
    const outputs = model.functions.find((each) => each.name === name)?.outputs;
    return new Map(
      results.flatMap((result, index) =>
        result instanceof Tensor ? [[outputs?.[index].name ?? `result ${index}`, read(result)]] : [],
      ),
    );
  } catch (error) {
    if (hasEnded) return undefined;
    throw error;
  } finally {
    owned.reverse().forEach(discard);
  }
}
