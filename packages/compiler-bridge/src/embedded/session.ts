import { readFile } from "node:fs/promises";
import { RtError } from "@rt/base";
import { Handle, NativeBytes, toRtError } from "@rt/base/internal";
import { findCompiler } from "../install/compiler.ts";
import { checkOptions } from "../options.ts";
import type { WorkOptions } from "../progress.ts";
import { checkSource, type SourceInput } from "../source.ts";
import { bridgeAddon } from "./addon.ts";
import { Invocation, InvocationState } from "./invocation.ts";
import { checkJob, CompilerObject, keepIfDone, runJob } from "./jobs.ts";
import { checkCpuName } from "./preflight.ts";
import { Source, SourceState } from "./source.ts";

export interface SessionOptions extends WorkOptions {
  /** The compiler's flags, those for the target among them. */
  readonly flags?: readonly string[];
}

const FLAG_ADVICE =
  "Correct or remove it. Some flags are for a whole process, and work only where compile() runs the compiler as a child.";

async function readSource(input: SourceInput): Promise<{ name: string; content: Uint8Array }> {
  const source = checkSource(input);
  if (source.kind === "text") return { name: source.name, content: Buffer.from(source.text) };
  if (source.kind === "onnx")
    throw new RtError("INVALID_ARGUMENT", `${source.label} is an ONNX model, which only compile() takes`);
  return { name: source.path, content: await readFile(source.path).catch((error) => Promise.reject(toRtError(error))) };
}

/** The compiler inside this process, with one set of flags. Its work runs off the event loop. */
export class Session extends Handle<CompilerObject> {
  /** Every flag in effect, the defaults included. */
  readonly flags: readonly string[];

  private constructor(session: CompilerObject, flags: readonly string[]) {
    super(session);
    this.flags = flags;
  }

  static async create(options: SessionOptions = {}): Promise<Session> {
    checkOptions(options, ["flags", "signal", "progress"]);
    const flags = (options.flags ?? []).map((flag) => `${flag}\0`).join("");
    const { executable, library } = await findCompiler(options);
    if (!library) {
      const advice = "Set RT_IREE_COMPILER to a copy that has it, unset it, or compile in a child process.";
      throw new RtError("NOT_FOUND", `there is no libIREECompiler.so beside ${executable}. ${advice}`);
    }
    await checkCpuName(executable, options.flags ?? [], options.signal);
    const session = new CompilerObject();
    return keepIfDone(session, async () => {
      const result = await runJob([session], options.signal, () =>
        bridgeAddon().createSession(session.slot.id, library, flags),
      );
      checkJob(result, "set the compiler's flags", FLAG_ADVICE);
      return new Session(session, result.text.split("\0").slice(0, -1));
    });
  }

  /** Reads MLIR, as text or bytecode. */
  async openSource(input: SourceInput): Promise<Source> {
    const session = this.target.retain();
    let bytes: NativeBytes | undefined;
    try {
      const { name, content } = await readSource(input);
      // The parser needs a NUL after the text.
      const terminated = (bytes = NativeBytes.allocate(content.length + 1));
      terminated.view().set(content);
      const source = new SourceState(session, name);
      return await keepIfDone(source, async () => {
        const start = () => bridgeAddon().createSource(source.slot.id, session.slot.id, terminated.id, name);
        checkJob(await runJob([], undefined, start), `open ${name}`);
        return new Source(source);
      });
    } finally {
      bytes?.release();
      session.release();
    }
  }

  createInvocation(): Invocation {
    return new Invocation(new InvocationState(this.target));
  }
}
