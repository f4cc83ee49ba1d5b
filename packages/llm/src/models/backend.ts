// Runs steps on the stages of a checkpoint. The host looks up embeddings and angles, so every stage takes the same inputs.
import { PAGE_TOKENS, SEQUENCE_HEAD } from "@rt/kernels/internal";
import { type Model, type Results, type Tensor, tensor } from "@rt/runtime";
import { type Backend, type Outcome, SCRATCH_PAGE, type Work } from "../engine/backend.ts";
import type { Architecture } from "./architecture.ts";
import { rotationAt } from "./rotary.ts";
import type { Weight } from "./weights.ts";

export interface LoadedStage {
  readonly model: Model;
  /** The same for `singleTokenShapes`, with its commands recorded beforehand. */
  readonly single?: Model;
  readonly caches: readonly Tensor[];
  readonly isRagged: boolean;
}

const countOf = (batch: readonly Work[], each: (work: Work) => number): number =>
  batch.reduce((sum, work) => sum + each(work), 0);

const widestTable = ({ contextLength }: Architecture, pages: number): number =>
  SEQUENCE_HEAD + Math.min(pages, Math.ceil(contextLength / PAGE_TOKENS));

/** Of the inputs before the caches, in a step of one token. */
export function singleTokenShapes(architecture: Architecture, pages: number): number[][] {
  return [[1, 1, architecture.hiddenSize], [1, architecture.headSize], [1, widestTable(architecture, pages)], [1]];
}

function tableOf(batch: readonly Work[], fixedWidth: number | undefined): Tensor {
  const used = ({ end }: Work): number => Math.ceil(end / PAGE_TOKENS);
  const width = fixedWidth ?? SEQUENCE_HEAD + Math.max(...batch.map(used));
  const table = new Int32Array(batch.length * width).fill(SCRATCH_PAGE);
  batch.forEach((work, row) =>
    table.set([work.start, work.end - work.start, ...work.pages.slice(0, used(work))], row * width),
  );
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
  /** By position. Each takes less than a token does in one layer of the cache. */
  readonly #rotations: Float32Array[] = [];
  #logits = new Float32Array();
  #embedded = new Uint8Array();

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

  async run(batch: readonly Work[]): Promise<Outcome[]> {
    const { vocabularySize } = this;
    const needed = countOf(batch, ({ outputs }) => outputs) * vocabularySize;
    if (needed > this.#logits.length) this.#logits = new Float32Array(needed);
    const outcomes = new Map<Work, Outcome>();
    let unused = this.#logits;
    for (const group of this.#groupsOf(batch)) {
      using results = await this.#forward(group);
      const likeliest = (await results[1].read()) as Int32Array;
      let [row, wantsLogits] = [0, false];
      for (const work of group) {
        const isChosen = work.isGreedy && likeliest[row] >= 0 && likeliest[row] < vocabularySize;
        outcomes.set(
          work,
          isChosen ? likeliest[row] : unused.subarray(row * vocabularySize, (row + work.outputs) * vocabularySize),
        );
        wantsLogits ||= !isChosen && work.outputs > 0;
        row += work.outputs;
      }
      if (wantsLogits) await results[0].readInto(unused.subarray(0, row * vocabularySize));
      unused = unused.subarray(row * vocabularySize);
    }
    return batch.map((work) => outcomes.get(work) as Outcome);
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

  async #forward(batch: readonly Work[]): Promise<Results> {
    const { hiddenSize, headSize, rotary } = this.architecture;
    const rows = countOf(batch, ({ start, end }) => end - start);
    const { floatType } = this.embeddings;
    const length = rows * hiddenSize * (floatType === "f32" ? 4 : 2);
    if (length > this.#embedded.length) this.#embedded = new Uint8Array(length);
    const [embedded, angles] = [this.#embedded.subarray(0, length), new Float32Array(rows * headSize)];
    let row = 0;
    for (const { tokens, start, end } of batch) {
      for (let position = start; position < end; position++, row++) {
        this.embeddings.copyRow(tokens[position], embedded, row);
        angles.set((this.#rotations[position] ??= rotationAt(rotary, position)), row * headSize);
      }
    }
    using rotation = tensor(angles, [rows, headSize]);
    const isSingle = rows === 1 && this.stages.every(({ single }) => single);
    using sequences = tableOf(batch, isSingle ? widestTable(this.architecture, this.pages) : undefined);
    using wanted = wantedRows(batch);
    const sequenceCount = this.#isRagged ? 1 : batch.length;
    let result: Tensor | Results = tensor(embedded, [sequenceCount, rows / sequenceCount, hiddenSize], floatType);
    for (const { model, single = model, caches } of this.stages) {
      using input = result as Tensor;
      result = await (isSingle ? single : model).call("main", [input, rotation, sequences, wanted, ...caches]);
    }
    return result as unknown as Results;
  }
}
