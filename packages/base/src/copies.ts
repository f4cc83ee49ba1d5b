// Two copies of this package can serve one process, but cannot share objects. Each object tells which copy made it.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const MAKER = Symbol.for("@rt/base maker");

function thisCopy(): string {
  const folder = dirname(import.meta.dirname);
  const { version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as { version: string };
  return `@rt/base ${version} in ${folder}`;
}

export function markAsOwn(type: { readonly prototype: object }): void {
  Object.defineProperty(type.prototype, MAKER, { value: thisCopy });
}

/** For the end of a message about `value`. It is empty unless another copy made that. */
export function foreignCopyNote(value: unknown): string {
  const maker = (Object(value) as { [MAKER]?: unknown })[MAKER];
  if (typeof maker !== "function" || maker === thisCopy) return "";
  const remedy = 'install one copy, as "npm dedupe" or "pnpm dedupe" does';
  return ` from another copy of rt: ${String(maker())} made it, and ${thisCopy()} got it; ${remedy}`;
}
