import { allocateConstant, HalBuffer, IMMUTABLE_USAGE, memoryKindFor, type Submission } from "@rt/hal/internal";
import { VmList } from "@rt/vm/kit";
import { MAPPABLE_ALIGNMENT } from "@rt/formats/internal";
import { pauseIfDue, type Steps } from "../steps.ts";
import type { Span } from "./spans.ts";
import type { ModuleState } from "./state.ts";
import { queueTransfers, type Transfer } from "./transfers.ts";

function isMappable({ parameter: { entry }, parameterOffset, bufferOffset, length }: Span): boolean {
  return (
    !entry.splat && length > 0 && bufferOffset === 0 && (entry.offset + parameterOffset) % MAPPABLE_ALIGNMENT === 0
  );
}

/** Gives a list with a buffer for each span, whose content is there once `submission` signals. */
export function* load(
  state: ModuleState,
  submission: Submission,
  spans: readonly Span[],
  memoryTypes: number,
  usage: number,
): Steps<VmList> {
  const { device } = submission;
  // A buffer that the program may change gets memory of its own, so that a later load finds the file's values.
  const mayMap = device.sharesHostMemory && (usage & IMMUTABLE_USAGE) !== 0;
  const buffers = new VmList("hal.buffer");
  const keep = (buffer: HalBuffer): HalBuffer => {
    buffers.push(buffer);
    buffer.release();
    return buffer;
  };
  const transfers: Transfer[] = [];
  try {
    buffers.reserve(spans.length);
    for (const span of spans) {
      const { parameter, parameterOffset, bufferOffset, length } = span;
      if (mayMap && isMappable(span)) {
        const offset = parameter.entry.offset + parameterOffset;
        keep(HalBuffer.wrap(state.mappingOf(parameter.file), offset, length).seal());
        state.meter?.count(parameter, length);
      } else {
        const size = bufferOffset + length;
        const target = keep(
          allocateConstant(submission.frame, device, size, usage) ??
            HalBuffer.allocate(device, size, memoryKindFor(device, memoryTypes, size)),
        );
        transfers.push({ parameter, parameterOffset, bufferOffset, length, target });
      }
      yield* pauseIfDue(buffers.length);
    }
    yield* queueTransfers(submission, transfers, state.meter);
    return buffers.retain();
  } finally {
    buffers.release();
  }
}

export function gather(state: ModuleState, submission: Submission, spans: readonly Span[], target: HalBuffer): Steps {
  target.checkWritable();
  const transfers = spans.map(({ parameter, parameterOffset, bufferOffset, length }) => {
    return { parameter, parameterOffset, bufferOffset, length: target.lengthOf(bufferOffset, length), target };
  });
  return queueTransfers(submission, transfers, state.meter);
}
