// Continuous batching: each step takes a token of every sequence that is decoding, and fills up with parts of prompts.
import type { Backend, Outcome, Work } from "./backend.ts";
import { PagePool, PageTable } from "./pages.ts";

/** Each token of such a step has a row of logits, which may take a megabyte. */
const MAX_SCORED_TOKENS = 64;

export interface Request {
  /** `take` adds to them. They must fit the context and the pool. */
  readonly tokens: number[];
  /** Whether it takes the logits of every token, rather than of the last. */
  readonly takesAll: boolean;
  readonly isGreedy: boolean;
  /** Gets the logits that follow the token at `position`. Returns whether it wants more. */
  take(logits: Outcome, position: number): boolean;
  fail(error: unknown): void;
}

/** How an engine stands. */
export interface EngineStatistics {
  /** Requests that hold pages, and those that wait for some. */
  readonly running: number;
  readonly waiting: number;
  /** Of the cache. A page that is only kept for its prefix is not in use. */
  readonly pages: number;
  readonly usedPages: number;
  /** The rest count from the start. */
  readonly steps: number;
  /** Tokens that the model has run on. */
  readonly computedTokens: number;
  /** Tokens that were found in the cache instead. */
  readonly reusedTokens: number;
  /** How often a request gave up its pages to an older one, and was computed again later. */
  readonly preemptions: number;
}

class Sequence extends PageTable {
  /** How many of its tokens the cache holds. */
  computed = 0;

  constructor(readonly request: Request) {
    super();
  }

  get pending(): number {
    return this.request.tokens.length - this.computed;
  }
}

export class Scheduler {
  readonly #pool: PagePool;
  /** Both are in the order of arrival, and all that run came before those that wait. */
  readonly #running: Sequence[] = [];
  readonly #waiting: Sequence[] = [];
  readonly #counts = { steps: 0, computedTokens: 0, reusedTokens: 0, preemptions: 0 };
  #isStepping = false;
  #isClosed = false;

  /** Takes over the backend. */
  constructor(
    private readonly backend: Backend,
    private readonly batchTokens: number,
  ) {
    this.#pool = new PagePool(backend.pages, backend.pageTokens);
  }

  statistics(): EngineStatistics {
    const { size: pages, free } = this.#pool;
    const [running, waiting] = [this.#running.length, this.#waiting.length];
    return { running, waiting, pages, usedPages: pages - free, ...this.#counts };
  }

  /** Gives the function that ends the request. Its pages are free at once: the step in flight ends before any is reused. */
  add(request: Request): () => void {
    const sequence = new Sequence(request);
    this.#waiting.push(sequence);
    if (!this.#isStepping) void this.#stepUntilIdle();
    return () => this.#remove(sequence);
  }

  close(reason: Error): void {
    this.#isClosed = true;
    for (const sequence of [...this.#running, ...this.#waiting]) this.#fail(sequence, reason);
    if (!this.#isStepping) this.backend[Symbol.dispose]();
  }

  async #stepUntilIdle(): Promise<void> {
    this.#isStepping = true;
    // Requests that are made together share the first step.
    await new Promise(setImmediate);
    while (this.#running.length + this.#waiting.length > 0) await this.#step(this.#plan());
    this.#isStepping = false;
    if (this.#isClosed) this.backend[Symbol.dispose]();
  }

  #plan(): Map<Sequence, Work> {
    const plan = new Map<Sequence, Work>();
    let budget = this.batchTokens;
    const include = (sequence: Sequence): void => {
      const work = this.#workOf(sequence, budget);
      budget -= work.end - work.start;
      plan.set(sequence, work);
    };
    for (let index = 0; index < this.#running.length; index++) this.#makeRoom(this.#running[index]);
    for (const sequence of this.#running) if (sequence.pending === 1) include(sequence);
    for (const sequence of this.#running) if (sequence.pending > 1 && budget > 0) include(sequence);
    while (budget > 0 && this.#waiting.length > 0 && this.#admit(this.#waiting[0])) {
      this.#running.push(this.#waiting[0]);
      include(this.#waiting.shift() as Sequence);
    }
    return plan;
  }

  /** The newest give way, so the oldest always gets to its end. */
  #makeRoom(sequence: Sequence): void {
    while (!this.#pool.grow(sequence, sequence.request.tokens.length)) {
      const newest = this.#running.pop() as Sequence;
      this.#pool.release(newest);
      this.#waiting.unshift(newest);
      this.#counts.preemptions++;
      if (newest === sequence) return;
    }
  }

  #admit(sequence: Sequence): boolean {
    const { tokens, takesAll } = sequence.request;
    if (this.backend.resumes && !takesAll) this.#pool.reuse(sequence, tokens, tokens.length - 1);
    sequence.computed = sequence.pages.length * this.backend.pageTokens;
    const fits = this.#pool.grow(sequence, tokens.length);
    if (fits) this.#counts.reusedTokens += sequence.computed;
    else this.#pool.release(sequence);
    return fits;
  }

  #workOf({ request: { tokens, takesAll, isGreedy }, computed: start, pages }: Sequence, budget: number): Work {
    const { resumes, pageTokens } = this.backend;
    const wanted = takesAll ? Math.min(budget, MAX_SCORED_TOKENS) : budget;
    const chunk = resumes ? Math.max(Math.floor(wanted / pageTokens), 1) * pageTokens : Infinity;
    const end = Math.min(start + chunk, tokens.length);
    const outputs = takesAll ? end - start : Number(end === tokens.length);
    // The request may end, and empty its table, while the step runs.
    return { tokens, start, end, pages: [...pages], outputs, isGreedy };
  }

  async #step(plan: Map<Sequence, Work>): Promise<void> {
    let logits: Outcome[];
    try {
      logits = await this.backend.run([...plan.values()]);
    } catch (error) {
      for (const sequence of plan.keys()) this.#fail(sequence, error);
      return;
    }
    this.#counts.steps++;
    [...plan].forEach(([sequence, work], index) => {
      this.#counts.computedTokens += work.end - work.start;
      try {
        if (sequence.pages.length > 0) this.#deliver(sequence, work, logits[index]);
      } catch (error) {
        this.#fail(sequence, error);
      }
    });
  }

  #deliver(sequence: Sequence, { tokens, end, outputs }: Work, logits: Outcome): void {
    const { resumes, vocabularySize } = this.backend;
    sequence.computed = end;
    if (resumes) this.#pool.publish(sequence, tokens, end);
    for (let row = 0; row < outputs; row++) {
      const own =
        typeof logits === "number" ? logits : logits.subarray(row * vocabularySize, (row + 1) * vocabularySize);
      if (!sequence.request.take(own, end - outputs + row)) return this.#remove(sequence);
    }
  }

  #fail(sequence: Sequence, error: unknown): void {
    this.#remove(sequence);
    sequence.request.fail(error);
  }

  #remove(sequence: Sequence): void {
    const list = sequence.pages.length > 0 ? this.#running : this.#waiting;
    const index = list.indexOf(sequence);
    if (index >= 0) list.splice(index, 1);
    this.#pool.release(sequence);
  }
}
