import { compileFunction } from "node:vm";
import { SUPPORT } from "../support/index.ts";

/** Parameters are constants to V8's optimizer, but a function cannot take any number of them. */
const MAX_PARAMETERS = 1000;

/** The values that one piece of generated code refers to. Strings of a module get there this way, never as source. */
export class Bindings {
  private readonly names = new Map<unknown, string>();

  nameOf(value: unknown): string {
    let name = this.names.get(value);
    if (name === undefined) {
      const index = this.names.size;
      name = index < MAX_PARAMETERS ? `k${index}` : `rest[${index - MAX_PARAMETERS}]`;
      this.names.set(value, name);
    }
    return name;
  }

  /**
   * Evaluates an expression. Unlike `new Function`, node:vm works under --disallow-code-generation-from-strings, and
   * has no cache through which two contexts would share type feedback.
   */
  evaluate<T>(expression: string): T {
    const names = [...this.names.values()].slice(0, MAX_PARAMETERS);
    const values = [...this.names.keys()];
    const rest = values.splice(MAX_PARAMETERS);
    const parameters = [...Object.keys(SUPPORT), "rest", ...names];
    const make = compileFunction(`"use strict";return ${expression}`, parameters, { filename: "rt-bytecode" });
    return make(...Object.values(SUPPORT), rest, ...values) as T;
  }
}
