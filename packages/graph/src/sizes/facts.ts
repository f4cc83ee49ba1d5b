import {
  type Atom,
  atomOf,
  epochOf,
  fromAtom,
  fromTerms,
  product,
  type Size,
  type SizeSymbol,
  sub,
  sum,
  termsOf,
} from "./formula.ts";
import { SIZE_FUNCTIONS } from "./functions.ts";

/** Rebuilds a size with atoms replaced. `memo` holds what is already rebuilt, by key. */
export function substitute(
  size: Size,
  replace: (atom: Atom) => Size | undefined,
  memo: Map<string, Size> = new Map(),
): Size {
  if (typeof size === "number") return size;
  const visitAtom = (atom: Atom): Size => {
    const replaced = replace(atom);
    if (replaced !== undefined) return visit(replaced);
    if (atom.kind === "symbol") return fromAtom(atom);
    const operands = atom.operands.map(visit);
    const isChanged = operands.some((operand, index) => operand !== atom.operands[index]);
    return isChanged ? visit(SIZE_FUNCTIONS[atom.kind](...operands)) : fromAtom(atom);
  };
  const visit = (inner: Size): Size => {
    if (typeof inner === "number") return inner;
    let result = memo.get(inner.key);
    if (result === undefined) {
      // An entry from the start ends any cycle between replacements.
      memo.set(inner.key, inner);
      result = sum(inner.terms.map(({ coefficient, atoms }) => product([coefficient, ...atoms.map(visitAtom)])));
      memo.set(inner.key, result);
    }
    return typeof result !== "number" && result.key === inner.key ? inner : result;
  };
  return visit(size);
}

/** Every atom within some sizes. */
export function atomsIn(sizes: readonly Size[]): Atom[] {
  const found = new Map<string, Atom>();
  const pending = [...sizes];
  for (let size = pending.pop(); size !== undefined; size = pending.pop()) {
    for (const atom of termsOf(size).flatMap(({ atoms }) => atoms)) {
      if (!found.has(atom.key) && atom.kind !== "symbol") pending.push(...atom.operands);
      found.set(atom.key, atom);
    }
  }
  return [...found.values()];
}

export function symbolsIn(sizes: readonly Size[]): SizeSymbol[] {
  return atomsIn(sizes).filter((atom) => atom.kind === "symbol");
}

/** Functions go before symbols, and newer symbols before older. */
function isBetterToReplace(a: Atom, b: Atom): boolean {
  return a.kind !== "symbol" ? b.kind === "symbol" : b.kind === "symbol" && a.key > b.key;
}

/** What the checks of one block have established, as sizes that stand for atoms. */
export class Facts {
  readonly #parent: Facts | undefined;
  readonly #replacements = new Map<string, Size>();
  #resolved = new Map<string, Size>();
  #resolvedAt = 0;

  constructor(parent?: Facts) {
    this.#parent = parent;
  }

  /** The size in its simplest known form. */
  resolve(size: Size): Size {
    if (typeof size === "number") return size;
    const count = this.#count();
    if (count === 0) return size;
    if (count !== this.#resolvedAt) [this.#resolved, this.#resolvedAt] = [new Map(), count];
    return substitute(size, (atom) => this.#replacementOf(atom), this.#resolved);
  }

  /** Notes that two resolved sizes are equal, where that can be said by replacing one atom. */
  learnEqual(a: Size, b: Size): void {
    const difference = sub(a, b);
    const sides = [1, -1].map((sign) => termsOf(difference).filter(({ coefficient }) => coefficient * sign > 0));
    const [left, right] = sides.map((terms) =>
      fromTerms(terms.map(({ coefficient, atoms }) => ({ coefficient: Math.abs(coefficient), atoms }))),
    );
    let best: [Atom, Size] | undefined;
    for (const [side, other] of [
      [a, b],
      [b, a],
      [left, right],
      [right, left],
    ]) {
      const atom = atomOf(side);
      // A size must not come to depend on itself, or on what is known only later.
      if (!atom || epochOf(other) > atom.epoch || atomsIn([other]).some(({ key }) => key === atom.key)) continue;
      if (!best || isBetterToReplace(atom, best[0])) best = [atom, other];
    }
    if (best) this.#replacements.set(best[0].key, best[1]);
  }

  #count(): number {
    return this.#replacements.size + (this.#parent ? this.#parent.#count() : 0);
  }

  #replacementOf(atom: Atom): Size | undefined {
    return this.#replacements.get(atom.key) ?? (this.#parent ? this.#parent.#replacementOf(atom) : undefined);
  }
}
