import { Handle } from "@rt/base/internal";
import { CompilerObject } from "./jobs.ts";

export class SourceState extends CompilerObject {
  /** Only to tell which session it belongs to. */
  readonly session: object;
  readonly name: string;

  constructor(session: object, name: string) {
    super();
    this.session = session;
    this.name = name;
  }
}

/** A program that a session has read. */
export class Source extends Handle<SourceState> {
  /** What diagnostics call it. */
  get name(): string {
    return this.target.name;
  }
}
