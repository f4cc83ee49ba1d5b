// Runs steps on the stages of a checkpoint. The host looks up embeddings and angles, so every stage takes the same inputs.
import { PAGE_TOKENS, SEQUENCE_HEAD } from "@rt/kernels/internal";
import { type Model, type Tensor, tensor } from "@rt/runtime";
import { type Backend, SCRATCH_PAGE, type Work } from "../engine/backend.ts";
import type { Architecture } from "./architecture.ts";
import { writeRotation } from "./rotary.ts";
import type { Weight } from "./weights.ts";

export interface LoadedStage {
  readonly model: Model;
  readonly caches: readonly Tensor[];
  readonly isRagged: boolean;
}

const countOf = (batch: readonly Work[], each: (work: Work) => number): number => batch.reduce((sum, work) => sum + each(work), 0);

function tableOf(batch: readonly Work[]): Tensor {
  const used = ({ end }: Work): number => Math.ceil(end / PAGE_TOKENS);
  const width = SEQUENCE_HEAD + Math.max(...batch.map(used));
  const table = new Int32Array(batch.length * width).fill(SCRATCH_PAGE);
  batch.forEach((work, row) => table.set([work.start, work.end - work.start, ...work.pages.slice(0, used(work))], row * width));
  return tensor(table, [batch.length, width]);
}

function wantedRows(batch: readonly Work[]): Tensor {
  let rows = 0;
  const wanted = batch.flatMap(({ start, end, outputs }) => {
    rows += end - start;
    return Array.from({ length: outputs }, (_, index) => BigInt(rows - outputs + index));
  });
  // A GPU launches no empty grid.
  return tensor(wanted.length > 0 ? wanted : [0n]);
}

export class CheckpointBackend implements Backend {
  readonly vocabularySize: number;
  readonly contextLength: number;
  readonly pageTokens: number = PAGE_TOKENS;
  readonly pages: number;
  readonly resumes = true;
  readonly truncatesLogits = false;
  readonly #isRagged: boolean;
  #logits = new Float32Array();

  /** `owned` holds the stages, and the files of the embeddings. */
  constructor(
    private readonly architecture: Architecture,
    private readonly embeddings: Weight,
    private readonly stages: readonly LoadedStage[],
    private readonly owned: Disposable,
  ) {
    this.vocabularySize = embeddings.rows;
    this.contextLength = architecture.contextLength;
    this.pages = stages[0].caches[0].shape[0] - 1;
    this.#isRagged = stages.every(({ isRagged }) => isRagged);
  }

  async run(batch: readonly Work[]): Promise<Float32Array[]> {
    const needed = countOf(batch, ({ outputs }) => outputs) * this.vocabularySize;
    if (needed > this.#logits.length) this.#logits = new Float32Array(needed);
    const logits = new Map<Work, Float32Array>();
    let end = 0;
    for (const group of this.#groupsOf(batch)) {
      const start = end;
      for (const work of group) logits.set(work, this.#logits.subarray(end, (end += work.outputs * this.vocabularySize)));
      using result = await this.#forward(group);
      await result.readInto(this.#logits.subarray(start, end), { start: 0 });
    }
    return batch.map((work) => logits.get(work) as Float32Array);
  }

  [Symbol.dispose](): void {
    this.owned[Symbol.dispose]();
  }

  /** Without rt's kernels, the sequences of a call have one number of new tokens. */
  #groupsOf(batch: readonly Work[]): (readonly Work[])[] {
    if (this.#isRagged) return [batch];
    const counts = new Set(batch.map(({ start, end }) => end - start));
    return [...counts].map((count) => batch.filter(({ start, end }) => end - start === count));
  }

  async #forward(batch: readonly Work[]): Promise<Tensor> {
    const { hiddenSize, headSize, rotary } = this.architecture;
    const rows = countOf(batch, ({ start, end }) => end - start);
    const [embedded, angles] = [new Float32Array(rows * hiddenSize), new Float32Array(rows * headSize)];
    let row = 0;
    for (const { tokens, start, end } of batch) {
      for (let position = start; position < end; position++, row++) {
        this.embeddings.floats(tokens[position], embedded.subarray(row * hiddenSize, (row + 1) * hiddenSize));
        writeRotation(rotary, position, angles, row * headSize);
      }
    }
    using rotation = tensor(angles, [rows, headSize]);
    using sequences = tableOf(batch);
    using wanted = wantedRows(batch);
    const sequenceCount = this.#isRagged ? 1 : batch.length;
    let hidden: Tensor = tensor(embedded, [sequenceCount, rows / sequenceCount, hiddenSize]);
    for (const { model, caches } of this.stages) {
      using input = hidden;
      hidden = await model.call("main", [input, rotation, sequences, wanted, ...caches]);
    }
    return hidden;
  }
}
