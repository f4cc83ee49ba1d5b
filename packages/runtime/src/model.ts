import { Handle, inspectAs, limitsOf } from "@rt/base/internal";
import type { WaitOptions } from "@rt/hal";
import { describeFunction, type FunctionDescription } from "./description.ts";
import type { Runner } from "./runner.ts";
import type { Tensor } from "./tensor.ts";
import type { Value } from "./values.ts";

export type CallOptions = WaitOptions;

/** The functions of a model whose types are not stated. `rt dump --typescript` writes the exact ones. */
export type AnyFunctions = Record<string, (...args: (Value | boolean)[]) => Tensor>;

/** In order, or by the names that the module gives them. */
export type ArgumentsOf<F> = F extends (...args: infer Listed) => unknown
  ? Readonly<Listed> | Readonly<F extends { named: infer Named } ? Named : Record<string, Listed[number]>>
  : never;

/** What follows a function's name in a call. Only a function that needs no arguments can go without. */
export type CallParameters<F> = F extends () => unknown
  ? [args?: ArgumentsOf<F>, options?: CallOptions]
  : [args: ArgumentsOf<F>, options?: CallOptions];

export type ResultOf<F> = F extends (...args: never[]) => infer Result ? Result : never;

const LIFECYCLE = ["__init", "__deinit"];
const NO_ARGUMENTS: readonly never[] = [];

/** A loaded module, with its devices and parameters. Calls that are running end normally after `dispose()`. */
export class Model<Functions = AnyFunctions> extends Handle<Runner> {
  get functions(): FunctionDescription[] {
    return this.target.parts.main.exports.filter(({ name }) => !LIFECYCLE.includes(name)).map(describeFunction);
  }

  /** Whether calls can change it. They then run one at a time, and after one fails midway it needs `reset()`. */
  get isStateful(): boolean {
    return this.target.isStateful;
  }

  /**
   * Gives undefined for no result, the result for one, and `Results` for several. An asynchronous function has ended by
   * then, unless its two fences are among the arguments.
   */
  call<Name extends keyof Functions & string>(
    name: Name,
    ...rest: CallParameters<Functions[Name]>
  ): Promise<ResultOf<Functions[Name]>>;
  call(name: string, args?: unknown, options?: CallOptions): Promise<unknown> {
    try {
      const limits = limitsOf(options);
      return this.target.call(name, args ?? NO_ARGUMENTS, limits);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** As `call`, but it blocks this thread, which then also runs kernels. */
  callSync<Name extends keyof Functions & string>(
    name: Name,
    ...rest: CallParameters<Functions[Name]>
  ): ResultOf<Functions[Name]>;
  callSync(name: string, args?: unknown, options?: CallOptions): unknown {
    const limits = limitsOf(options);
    return this.target.callSync(name, args ?? NO_ARGUMENTS, limits);
  }

  /** Gives the model the state that it had after loading, once earlier calls have ended. */
  async reset(options?: CallOptions): Promise<void> {
    const limits = limitsOf(options);
    return this.target.reset(limits);
  }
}

inspectAs(Model, ({ functions }) => {
  const lines = functions.map(
    ({ name, signature, attributes }) => attributes["iree.abi.declaration"] ?? `@${name} ${signature}`,
  );
  return `{\n${lines.map((line) => `  ${line}\n`).join("")}}`;
});
