import { resolve } from "node:path";
import { RtError } from "@rt/base";
import { describeOnnx, type OnnxDescription, type OnnxPort } from "@rt/compiler-bridge";
import type { Argument } from "@rt/compiler-bridge/internal";
import type { Device, Tensor as RtTensor } from "@rt/runtime";
import type { InferenceSession, InferenceSessionHandler, SessionHandler as Handler, Tensor } from "onnxruntime-common";
import { layOut, makeFolder, removeFolder } from "./external-data.ts";
import { openProvider } from "./providers.ts";
import { copyFeed, fill, shareKept, toOutput, typeOfElement } from "./tensors.ts";
import { Variants } from "./variants.ts";

type Options = InferenceSession.SessionOptions;
type Sizes = Readonly<Record<string, number>>;

function metadataOf({ name, elementType, shape = [] }: OnnxPort, sizes: Sizes): InferenceSession.ValueMetadata {
  if (!elementType) return { name, isTensor: false };
  const dimensions = shape.map((size) =>
    typeof size === "string" && Object.hasOwn(sizes, size) ? sizes[size] : (size ?? ""),
  );
  return { name, isTensor: true, type: typeOfElement(elementType), shape: dimensions };
}

function argumentOf(name: string, tensor: RtTensor): Argument {
  const integers = (): number[] => Array.from(tensor.readSync() as ArrayLike<number | bigint>, Number);
  return { name, shape: tensor.shape, integers: tensor.dtype.includes("f") ? undefined : integers };
}

export class SessionHandler implements InferenceSessionHandler {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly #variants: Variants;
  readonly #running = new Set<Promise<unknown>>();
  #isReleased = false;

  private constructor(
    source: string | Uint8Array,
    { inputs, outputs }: OnnxDescription,
    private readonly options: Options,
    private readonly device: Device | undefined,
    private readonly folder: string | undefined,
  ) {
    // onnxruntime passes over a name that the model lacks.
    const names = inputs.flatMap(({ shape = [] }) => shape);
    const sizes = Object.fromEntries(
      Object.entries(options.freeDimensionOverrides ?? {}).filter(([name]) => names.includes(name)),
    );
    [this.inputNames, this.outputNames] = [inputs, outputs].map((ports) => ports.map(({ name }) => name));
    [this.inputMetadata, this.outputMetadata] = [inputs, outputs].map((ports) =>
      ports.map((port) => metadataOf(port, sizes)),
    );
    this.#variants = new Variants(source, device, sizes);
  }

  static async create(given: string | Uint8Array, options: Options): Promise<SessionHandler> {
    // A later call may have to compile again, from another working folder or after the caller has reused its bytes.
    let source = typeof given === "string" ? resolve(given) : new Uint8Array(given);
    const device = await openProvider(options);
    let folder: string | undefined;
    try {
      if (options.externalData?.length)
        source = await layOut((folder = await makeFolder()), source, options.externalData);
      const handler = new SessionHandler(source, await describeOnnx(source), options, device, folder);
      await handler.#variants.prepare();
      return handler;
    } catch (error) {
      device?.dispose();
      if (folder) await removeFolder(folder);
      throw error;
    }
  }

  async run(feeds: Handler.FeedsType, fetches: Handler.FetchesType): Promise<Handler.ReturnType> {
    if (this.#isReleased) throw new RtError("FAILED_PRECONDITION", "the session has been released");
    const running = this.#run(feeds, fetches);
    this.#running.add(running);
    try {
      return await running;
    } finally {
      this.#running.delete(running);
    }
  }

  async dispose(): Promise<void> {
    if (this.#isReleased) return;
    this.#isReleased = true;
    await Promise.allSettled(this.#running);
    this.#variants.dispose();
    this.device?.dispose();
    if (this.folder) await removeFolder(this.folder);
  }

  /** onnxruntime-node's does nothing either. `startProfile` of @rt/runtime records every session. */
  startProfiling(): void {}

  endProfiling(): void {}

  #take(feed: Tensor, metadata: InferenceSession.ValueMetadata): RtTensor {
    if (metadata.isTensor && feed?.type !== metadata.type) {
      throw new RtError(
        "INVALID_ARGUMENT",
        `the input "${metadata.name}" must be a tensor of ${metadata.type}, but is ${feed?.type ?? "none"}`,
      );
    }
    return shareKept(feed, this.device) ?? copyFeed(feed, this.device);
  }

  #staysOnDevice(name: string): boolean {
    const { preferredOutputLocation: location } = this.options;
    return (typeof location === "object" ? location[name] : location) === "gpu-buffer";
  }

  async #run(feeds: Handler.FeedsType, fetches: Handler.FetchesType): Promise<Handler.ReturnType> {
    const tensors: RtTensor[] = [];
    const results = new Map<string, RtTensor>();
    try {
      for (const metadata of this.inputMetadata) tensors.push(this.#take(feeds[metadata.name], metadata));
      const args = this.inputNames.map((name, index) => argumentOf(name, tensors[index]));
      for (const [index, result] of (await this.#variants.call(args, tensors)).entries()) {
        results.get(this.outputNames[index])?.dispose();
        results.set(this.outputNames[index], result);
      }
      const outputs: [string, Tensor][] = [];
      for (const [name, target] of Object.entries(fetches)) {
        const result = results.get(name) as RtTensor;
        outputs.push([name, target ? await fill(target, result, name) : toOutput(result, this.#staysOnDevice(name))]);
        results.delete(name);
      }
      return Object.fromEntries(outputs);
    } finally {
      for (const owned of [...tensors, ...results.values()]) owned.dispose();
    }
  }
}
