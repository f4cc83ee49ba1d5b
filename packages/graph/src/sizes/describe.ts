import { type Atom, atomOf, type Size, termsOf } from "./formula.ts";

const MAX_DEPTH = 3;

function formatAtom(atom: Atom, depth: number): string {
  if (atom.kind === "symbol") return atom.name ?? `(${atom.label})`;
  if (depth === MAX_DEPTH) return "...";
  const operands = atom.operands.map((operand) => formatSize(operand, depth + 1));
  return `${atom.kind === "opaque" ? "" : atom.kind}(${operands.join(", ")})`;
}

/** As in `2*batch + 1`. */
export function formatSize(size: Size, depth: number = 0): string {
  const terms = termsOf(size).map(({ coefficient, atoms }) => {
    const factors = atoms.map((atom) => formatAtom(atom, depth));
    return (coefficient === 1 && atoms.length > 0 ? factors : [coefficient, ...factors]).join("*");
  });
  return terms.join(" + ").replaceAll("+ -", "- ") || "0";
}

/** As `formatSize`, but a dimension of an input also says which input that is. */
export function describeSize(size: Size): string {
  const atom = atomOf(size);
  if (atom?.kind !== "symbol") return formatSize(size);
  return atom.name === undefined ? atom.label : `${atom.name} (${atom.label})`;
}

export function formatShape(shape: readonly Size[]): string {
  return `[${shape.map((size) => formatSize(size)).join(", ")}]`;
}
