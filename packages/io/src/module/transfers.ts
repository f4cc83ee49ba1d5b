import {
  HalBuffer,
  type HalCommandBuffer,
  HalFence,
  type Submission,
  queueBarrier,
  queueCommands,
} from "@rt/hal/internal";
import type { ParameterFile } from "../parameter-file.ts";
import { pauseIfDue, type Steps } from "../steps.ts";
import type { ProgressMeter } from "./progress.ts";
import type { Span } from "./spans.ts";
import { recordSplat } from "./splats.ts";
import { waitFor } from "./wait.ts";

/** A batch is large enough to keep every reader busy, and small enough to record and report on without a stall. */
const BATCH_BYTES = 1 << 27;
const BATCH_TRANSFERS = 512;

/** A span, and the buffer that gets it. */
export interface Transfer extends Span {
  readonly target: HalBuffer;
}

function* inBatches(transfers: readonly Transfer[]): Iterable<Transfer[]> {
  let batch: Transfer[] = [];
  let room = BATCH_BYTES;
  for (const transfer of transfers) {
    for (let done = 0; done < transfer.length; done += BATCH_BYTES) {
      const length = Math.min(transfer.length - done, BATCH_BYTES);
      if (length > room || batch.length === BATCH_TRANSFERS) {
        yield batch;
        batch = [];
        room = BATCH_BYTES;
      }
      const { parameter, parameterOffset, bufferOffset, target } = transfer;
      batch.push({
        parameter,
        parameterOffset: parameterOffset + done,
        bufferOffset: bufferOffset + done,
        length,
        target,
      });
      room -= length;
    }
  }
  if (batch.length > 0) yield batch;
}

function record(commands: HalCommandBuffer, batch: readonly Transfer[]): void {
  const sources = new Map<ParameterFile, HalBuffer>();
  try {
    for (const { parameter, parameterOffset, target, bufferOffset, length } of batch) {
      const { entry, file } = parameter;
      if (entry.splat) {
        recordSplat(commands, entry.splat, parameterOffset, target, bufferOffset, length);
        continue;
      }
      const source = sources.get(file) ?? HalBuffer.wrap(file.content, 0, file.content.byteLength, true);
      sources.set(file, source);
      commands.copy();
      commands.bind(source, 0, entry.offset + parameterOffset, length);
      commands.bind(target, 0, bufferOffset, length);
    }
  } finally {
    for (const source of sources.values()) source.release();
  }
}

/** Queues the transfers between the fences of `submission`. It waits for them only to report progress. */
export function* queueTransfers(
  submission: Submission,
  transfers: readonly Transfer[],
  meter: ProgressMeter | undefined,
): Steps {
  // Waiting behind a fence that is not yet reached could be waiting for the program itself.
  const follows = meter !== undefined && (submission.wait?.reached() ?? true) === true;
  let previous = submission.wait?.retain() ?? null;
  try {
    for (const batch of inBatches(transfers)) {
      const wait = previous;
      previous = HalFence.create();
      try {
        queueCommands({ ...submission, wait, signal: previous }, (commands) => record(commands, batch));
      } finally {
        wait?.release();
      }
      yield* follows ? waitFor(previous, submission.frame) : pauseIfDue();
      for (const { parameter, length } of batch) meter?.count(parameter, length);
      meter?.report();
    }
    meter?.report();
    queueBarrier({ ...submission, wait: previous });
  } finally {
    previous?.release();
  }
}
