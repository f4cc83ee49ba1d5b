import type { Resource } from "./resource.ts";

/** Makes `console.log` show a live object as its class's name and what `summarize` says. */
export function inspectAs<T extends Resource>(type: { prototype: T }, summarize: (value: T) => string): void {
  Object.defineProperty(type.prototype, Symbol.for("nodejs.util.inspect.custom"), {
    value(this: T): string {
      return `${this.constructor.name} ${this.disposed ? "(disposed)" : summarize(this)}`;
    },
  });
}
