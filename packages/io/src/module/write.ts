import { RtError } from "@rt/base";
import { type HalBuffer, type Submission, readBytes, readBytesSync } from "@rt/hal/internal";
import type { ParameterFile } from "../parameter-file.ts";
import { describeParameter, type ParameterSet } from "../parameter-set.ts";
import { step, type Steps } from "../steps.ts";
import { FileDraft, type WritableFile } from "../writable-file.ts";
import type { Span } from "./spans.ts";
import { waitFor } from "./wait.ts";

const PIECE_BYTES = 1 << 21;

function checkWritable({ parameter: { entry, file, scope } }: Span): void {
  if (file.writable && !entry.splat) return;
  const reason = file.writable
    ? `it is a splat in ${file.path}, and has no storage`
    : `${file.path} is open for reading only; use Parameters.open(files, { writable: true }), or --parameter_mode=write`;
  throw new RtError("PERMISSION_DENIED", `the module writes to ${describeParameter(entry.name, scope)}, but ${reason}`);
}

function* writeSpan(draft: FileDraft, source: HalBuffer, span: Span): Steps {
  const position = span.parameter.entry.offset + span.parameterOffset;
  for (let done = 0; done < span.length; done += PIECE_BYTES) {
    const range = [span.bufferOffset + done, Math.min(PIECE_BYTES, span.length - done)] as const;
    const bytes = yield* step(
      () => readBytesSync(source, ...range),
      () => readBytes(source, ...range),
    );
    yield* draft.write(bytes, position + done);
  }
}

/** No file is replaced until the new content of each is on the disk. */
function* writeFiles(source: HalBuffer, spans: readonly Span[]): Steps {
  const drafts = new Map<ParameterFile, FileDraft>();
  try {
    for (const span of spans) {
      const { file } = span.parameter;
      let draft = drafts.get(file);
      if (!draft) {
        draft = new FileDraft(file.writable as WritableFile);
        drafts.set(file, draft);
        yield* draft.begin();
      }
      yield* writeSpan(draft, source, span);
    }
    for (const draft of drafts.values()) yield* draft.flush();
    for (const draft of drafts.values()) draft.checkCurrent();
    for (const [file, draft] of drafts) file.replaceContent(draft.commit());
  } finally {
    for (const draft of drafts.values()) draft.close();
  }
}

/** Each write starts from the file as the last one left it, so those of concurrent calls take turns. */
function* inTurn(set: ParameterSet, write: Steps): Steps {
  const earlier = set.lastWrite;
  let end = (): void => {};
  const ended = new Promise<void>((resolve) => (end = resolve));
  set.lastWrite = earlier.then(() => ended);
  try {
    yield* step<unknown>(
      () => {},
      () => earlier,
    );
    yield* write;
  } finally {
    end();
  }
}

/** Unlike a read, this returns only when it is done: the program waits here for `submission` to let it start. */
export function* scatter(set: ParameterSet, submission: Submission, spans: readonly Span[], source: HalBuffer): Steps {
  for (const span of spans) {
    checkWritable(span);
    source.lengthOf(span.bufferOffset, span.length);
  }
  if (submission.wait) yield* waitFor(submission.wait, submission.frame);
  const write = writeFiles(source, spans);
  yield* submission.frame.blocking ? write : inTurn(set, write);
  submission.signal?.signal();
}
