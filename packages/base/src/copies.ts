// Two copies of this package can serve one process, but cannot share objects. Each object tells which copy made it.
import { dirname } from "node:path";
import { readManifest } from "./manifest.ts";

const MAKER = Symbol.for("@rt/base maker");

function thisCopy(): string {
  const folder = dirname(import.meta.dirname);
  return `@rt/base ${readManifest(folder).version} in ${folder}`;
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
