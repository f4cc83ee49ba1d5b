// Runs steps on the functions that sharktank exports. Those check nothing, so each call is padded to what they assume.
import { RtError } from "@rt/base";
import { type Model, type Results, Tensor, tensor } from "@rt/runtime";
import { type Backend, SCRATCH_PAGE, type Work } from "../engine/backend.ts";
import type { ExportConfig } from "./config.ts";

const MIN_PAGES = 2;
const PADDING: Work = { tokens: [0], start: 0, end: 1, pages: [], outputs: 0 };

type Kind = "prefill" | "decode";

function integers(rows: readonly Work[], valueOf: (work: Work, column: number) => number, width?: number): Tensor {
  const columns = width ?? 1;
  const values = new BigInt64Array(rows.length * columns).map((_, at) =>
    BigInt(valueOf(rows[Math.floor(at / columns)], at % columns)),
  );
  return tensor(values, width === undefined ? [rows.length] : [rows.length, width]);
}

export class ExportBackend implements Backend {
  readonly contextLength: number;
  readonly pageTokens: number;
  readonly pages: number;
  readonly resumes: boolean;
  readonly truncatesLogits: boolean;
  vocabularySize: number = 0;

  /** `owned` holds the model and the caches. */
  constructor(
    private readonly config: ExportConfig,
    private readonly model: Model,
    private readonly caches: readonly Tensor[],
    private readonly owned: Disposable,
  ) {
    this.contextLength = config.mostPages * config.pageTokens;
    this.pageTokens = config.pageTokens;
    this.pages = caches[0].shape[0] - 1;
    this.resumes = config.hasStartPositions;
    this.truncatesLogits = config.givesTopK;
  }

  /** Makes a call of nothing but padding, and gives the width of its logits, which config.json does not state. */
  async probe(): Promise<number> {
    using results = await this.#call("decode", []);
    if (results instanceof Tensor !== this.truncatesLogits)
      return (results instanceof Tensor ? results : results[0]).shape[2];
    throw new RtError("INVALID_ARGUMENT", 'the results of the module do not fit "top_k" of its config');
  }

  async run(batch: readonly Work[]): Promise<Float32Array[]> {
    const logits = new Map<Work, Float32Array>();
    const isDecode = ({ start, end }: Work): boolean => start > 0 && end === start + 1;
    const kinds = { decode: batch.filter(isDecode), prefill: batch.filter((work) => !isDecode(work)) };
    for (const [kind, works] of Object.entries(kinds) as [Kind, Work[]][]) {
      while (works.length > 0) {
        const group = works.splice(0, this.#groupSize(kind, works));
        const rows = kind === "prefill" ? group.map((work) => this.#withinTable(work)) : group;
        using results = await this.#call(kind, rows);
        for (const [row, work] of rows.entries()) logits.set(group[row], await this.#read(results, row, work));
      }
    }
    return batch.map((work) => logits.get(work) as Float32Array);
  }

  [Symbol.dispose](): void {
    this.owned[Symbol.dispose]();
  }

  #pagesOf(tokens: number): number {
    return Math.max(Math.ceil(tokens / this.pageTokens), MIN_PAGES);
  }

  /** A prefill writes as many pages for each row as the longest has, from the row's own start. */
  #prefillPages(rows: readonly Work[]): { written: number; table: number } {
    const written = this.#pagesOf(Math.max(...rows.map(({ start, end }) => end - start)));
    return { written, table: Math.max(...rows.map(({ start }) => start)) / this.pageTokens + written };
  }

  /** No prefill can start on the last page, so the one before is computed again. */
  #withinTable(work: Work): Work {
    return { ...work, start: Math.min(work.start, (this.config.mostPages - MIN_PAGES) * this.pageTokens) };
  }

  #groupSize(kind: Kind, works: readonly Work[]): number {
    const rows = works.slice(0, this.config.batchSizes[kind].at(-1)).map((work) => this.#withinTable(work));
    while (kind === "prefill" && this.#prefillPages(rows).table > this.config.mostPages) rows.pop();
    return rows.length;
  }

  #inputsOf(kind: Kind, rows: readonly Work[]): Tensor[] {
    const { written, table } =
      kind === "prefill"
        ? this.#prefillPages(rows)
        : { written: 0, table: this.#pagesOf(Math.max(...rows.map(({ end }) => end))) };
    const tokenAt = ({ tokens, start, end }: Work, column: number): number =>
      start + column < end ? tokens[start + column] : 0;
    const pageAt = ({ pages, end }: Work, column: number): number =>
      column * this.pageTokens < end ? (pages[column] ?? SCRATCH_PAGE) : SCRATCH_PAGE;
    const [tokens, pages] = [integers(rows, tokenAt, written * this.pageTokens || 1), integers(rows, pageAt, table)];
    const [starts, lengths] = [() => integers(rows, ({ start }) => start), integers(rows, ({ end }) => end)];
    if (kind === "decode") return [tokens, lengths, starts(), pages];
    return this.resumes ? [tokens, starts(), lengths, pages] : [tokens, lengths, pages];
  }

  async #call(kind: Kind, works: readonly Work[]): Promise<Tensor | Results> {
    const size = this.config.batchSizes[kind].find((each) => each >= works.length) as number;
    const inputs = this.#inputsOf(kind, [...works, ...Array<Work>(size - works.length).fill(PADDING)]);
    try {
      return await this.model.call(`${kind}_bs${size}`, [...inputs, ...this.caches]);
    } finally {
      for (const input of inputs) input.dispose();
    }
  }

  async #read(results: Tensor | Results, row: number, { start, end, outputs }: Work): Promise<Float32Array> {
    const [values, indices] = results instanceof Tensor ? [results] : results;
    const [, positions, width] = values.shape;
    // An export with --prefill-final-logits has only the last position.
    const last = Math.min(end - start, positions);
    if (outputs > last) throw new RtError("UNIMPLEMENTED", "this module gives logits for a prompt's last token alone");
    const range = { start: (row * positions + last - outputs) * width, end: (row * positions + last) * width };
    const read = await values.readInto(new Float32Array(outputs * width), range);
    const logits = this.config.givesProbabilities ? read.map(Math.log) : read;
    if (!indices) return logits;
    const spread = new Float32Array(outputs * this.vocabularySize).fill(-Infinity);
    ((await indices.read(range)) as Int32Array | BigInt64Array).forEach((token: number | bigint, at: number) => {
      spread[Math.floor(at / width) * this.vocabularySize + Number(token)] = logits[at];
    });
    return spread;
  }
}
