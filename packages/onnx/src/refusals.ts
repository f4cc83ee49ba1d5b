import { RtError } from "@rt/base";

const MAX_LISTED = 40;

/** All that a model needs and rt lacks, so that one error can list it. */
export class Refusals {
  readonly #places = new Map<string, Set<string>>();

  /** `what` is as in `the operator Foo`, and `where` as in `node "bar"`. */
  add(what: string, where: string): void {
    this.#places.set(what, (this.#places.get(what) ?? new Set<string>()).add(where));
  }

  throwIfAny(): void {
    if (this.#places.size === 0) return;
    const lines = [...this.#places].map(([what, [first, ...others]]) => {
      return `  ${what}, in ${first}${others.length > 0 ? ` and ${others.length} more` : ""}`;
    });
    const rest = lines.length > MAX_LISTED ? [`  and ${lines.length - MAX_LISTED} more`] : [];
    throw new RtError(
      "UNIMPLEMENTED",
      ["it needs what rt does not support:", ...lines.slice(0, MAX_LISTED), ...rest].join("\n"),
    );
  }
}
