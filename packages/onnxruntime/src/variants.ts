// The compiled forms of one model. Most have one. One whose structure depends on its inputs has one for each kind of call.
import { statSync } from "node:fs";
import { RtError } from "@rt/base";
import { compile, type CompileOptions } from "@rt/compiler-bridge";
import { type Argument, fixInputs, MAX_FIXING_LEVEL, needsMoreFixed } from "@rt/compiler-bridge/internal";
import { type Device, load, type Model, type Tensor } from "@rt/runtime";

/** Beyond this, the one that was used longest ago is unloaded. It stays in the cache on disk. */
const MAX_LOADED = 16;

interface Variant {
  readonly model: Promise<Model>;
  /** The calls that wait for it, and the list of variants. */
  holders: number;
}

function letGo(variant: Variant): void {
  if (--variant.holders === 0)
    variant.model.then(
      (model) => model.dispose(),
      () => {},
    );
}

/** Changes when a model's file does. */
function stampOf(source: string | Uint8Array): string {
  const file = typeof source === "string" ? statSync(source, { bigint: true }) : undefined;
  return `${file?.ino} ${file?.size} ${file?.mtimeNs}`;
}

export class Variants {
  readonly #loaded = new Map<string, Variant>();
  readonly #stamp: string;
  #level = 0;

  constructor(
    private readonly source: string | Uint8Array,
    private readonly device: Device | undefined,
    private readonly dimensions: CompileOptions["dimensions"],
  ) {
    this.#stamp = stampOf(source);
  }

  /** Compiles the model, unless that has to wait for a call. */
  async prepare(): Promise<void> {
    try {
      await this.#with(0, [], async () => {});
    } catch (error) {
      if (!needsMoreFixed(error)) throw error;
      this.#level = 1;
    }
  }

  async call(args: readonly Argument[], tensors: readonly Tensor[]): Promise<Tensor[]> {
    for (let level = this.#level; ; level++) {
      try {
        const results = await this.#with(level, args, (model) => model.call("main", tensors));
        this.#level = Math.max(this.#level, level);
        return [results].flat();
      } catch (error) {
        if (!needsMoreFixed(error) || level === MAX_FIXING_LEVEL) throw error;
      }
    }
  }

  dispose(): void {
    this.#loaded.forEach(letGo);
    this.#loaded.clear();
  }

  async #load(inputs: CompileOptions["inputs"]): Promise<Model> {
    const { source, device, dimensions } = this;
    const compiled = await compile(source, { device, dimensions, inputs });
    try {
      if (stampOf(source) !== this.#stamp) {
        const problem = `${source} has changed since its session was created, and this call needs it compiled again`;
        throw new RtError("ABORTED", `${problem}; create a new session`);
      }
      return await load(compiled, { device });
    } finally {
      compiled.dispose();
    }
  }

  async #with<Result>(
    level: number,
    args: readonly Argument[],
    use: (model: Model) => Promise<Result>,
  ): Promise<Result> {
    const inputs = fixInputs(level, args);
    const key = JSON.stringify(inputs);
    const variant = this.#loaded.get(key) ?? { model: this.#load(inputs), holders: 1 };
    variant.holders++;
    this.#loaded.delete(key);
    this.#loaded.set(key, variant);
    if (this.#loaded.size > MAX_LOADED) this.#drop(...[...this.#loaded][0]);
    try {
      return await use(
        await variant.model.catch((error: unknown) => {
          this.#drop(key, variant);
          throw error;
        }),
      );
    } finally {
      letGo(variant);
    }
  }

  #drop(key: string, variant: Variant): void {
    if (this.#loaded.get(key) !== variant) return;
    this.#loaded.delete(key);
    letGo(variant);
  }
}
