// Which sequences hold each page of the cache, and what full pages contain, so that a common prefix is computed once.

/** The pages of one sequence. */
export class PageTable {
  readonly pages: number[] = [];
  /** For each leading full page, the number that stands for all the tokens up to its end. */
  readonly prefixes: number[] = [];
}

interface Stored {
  readonly page: number;
  readonly prefix: number;
}

export class PagePool {
  readonly #holders: Uint32Array;
  readonly #empty: number[];
  /** Pages that nobody holds, but whose content may be wanted again. The longest unused comes first. */
  readonly #idle = new Set<number>();
  readonly #stored = new Map<string, Stored>();
  readonly #keys = new Map<number, string>();
  #lastPrefix = 0;

  constructor(
    readonly size: number,
    readonly pageTokens: number,
  ) {
    this.#holders = new Uint32Array(size + 1);
    this.#empty = Array.from({ length: size }, (_, index) => size - index);
  }

  get free(): number {
    return this.#empty.length + this.#idle.size;
  }

  /** Fills an empty table with the stored pages that begin `tokens`, within `limit` of them. */
  reuse(table: PageTable, tokens: readonly number[], limit: number): void {
    while ((table.pages.length + 1) * this.pageTokens <= limit) {
      const stored = this.#stored.get(this.#nextKey(table, tokens));
      if (!stored) return;
      this.#idle.delete(stored.page);
      this.#holders[stored.page]++;
      table.pages.push(stored.page);
      table.prefixes.push(stored.prefix);
    }
  }

  /** Makes room for `length` tokens, or else changes nothing. */
  grow(table: PageTable, length: number): boolean {
    const missing = Math.ceil(length / this.pageTokens) - table.pages.length;
    if (missing > this.free) return false;
    for (let left = missing; left > 0; left--) {
      const page = this.#empty.pop() ?? this.#evict();
      this.#holders[page] = 1;
      table.pages.push(page);
    }
    return true;
  }

  /** Offers others the pages that the first `computed` tokens fill. */
  publish(table: PageTable, tokens: readonly number[], computed: number): void {
    while ((table.prefixes.length + 1) * this.pageTokens <= computed) {
      const [key, page] = [this.#nextKey(table, tokens), table.pages[table.prefixes.length]];
      let stored = this.#stored.get(key);
      if (!stored) {
        this.#stored.set(key, (stored = { page, prefix: ++this.#lastPrefix }));
        this.#keys.set(page, key);
      }
      table.prefixes.push(stored.prefix);
    }
  }

  /** The last pages go first, as they are of no use without the earlier ones. */
  release(table: PageTable): void {
    for (const page of table.pages.splice(0).reverse()) {
      if (--this.#holders[page] > 0) continue;
      if (this.#keys.has(page)) this.#idle.add(page);
      else this.#empty.push(page);
    }
    table.prefixes.length = 0;
  }

  #nextKey({ prefixes }: PageTable, tokens: readonly number[]): string {
    const start = prefixes.length * this.pageTokens;
    return `${prefixes.at(-1) ?? 0}:${tokens.slice(start, start + this.pageTokens).join()}`;
  }

  #evict(): number {
    const [page] = this.#idle;
    this.#idle.delete(page);
    this.#stored.delete(this.#keys.get(page) as string);
    this.#keys.delete(page);
    return page;
  }
}
