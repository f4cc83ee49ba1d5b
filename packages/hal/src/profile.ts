import { Resource, RtError } from "@rt/base";
import * as native from "./native.ts";

export interface ProfileEvent {
  /** A host call, an operation on a queue, or one thread's or stream's share of a command. */
  readonly kind: "call" | "queue" | "kernel";
  readonly name: string;
  /** Counts from 1 in the order of opening. A host call has 0. */
  readonly device: number;
  /** The thread or stream. */
  readonly lane: number;
  /** Microseconds on the clock of `process.hrtime`. */
  readonly start: number;
  readonly end: number;
  /** Of a kernel: equal for the threads that share one run of a command. */
  readonly command?: string;
  /** Of a kernel: the instruction of the host program that recorded it. */
  readonly site?: string;
  /** Of a copy, a fill or an update. */
  readonly bytes?: number;
}

/** The time during which a buffer had its memory. */
export interface BufferLifetime {
  readonly device: number;
  readonly bytes: number;
  readonly start: number;
  /** Infinity for one that outlives the profile. */
  readonly end: number;
}

/** Of a command buffer's commands, by their index. */
export type Sites = readonly (string | undefined)[];

/** `Recorder::Kind` of native/recorder.h. */
const KINDS = ["queue", "kernel", "allocate", "free"] as const;

let hostEvents: ProfileEvent[] | undefined;
/** The plans that have run in this profile. */
const tags = new Map<Sites, number>();
let lastTag = 0;

export const isProfiling = (): boolean => hostEvents !== undefined;

/** Lets the events of a plan that is about to run find their sites. */
export function notePlan(plan: number, sites: Sites): void {
  if (!hostEvents || tags.has(sites)) return;
  tags.set(sites, ++lastTag);
  native.tagPlan(plan, lastTag);
}

function microseconds(): number {
  return Number(process.hrtime.bigint()) / 1000;
}

/** Starts the event of a host call, and returns the function that ends it. With no profile running there is none. */
export function beginHostEvent(name: string): (() => void) | undefined {
  const events = hostEvents;
  if (!events) return undefined;
  const start = microseconds();
  return () => void events.push({ kind: "call", name, device: 0, lane: 0, start, end: microseconds() });
}

/** Records what the devices of this thread do, until it is stopped or disposed. */
export class Profile extends Resource {
  #events: ProfileEvent[] = [];
  readonly #buffers = new Map<number, BufferLifetime>();

  /** Ends the recording, and gives its events in the order of their start. */
  stop(): ProfileEvent[] {
    this.dispose();
    return this.#events;
  }

  /** Those that were made during the recording, once that has ended. */
  get buffers(): BufferLifetime[] {
    return [...this.#buffers.values()];
  }

  protected override onDispose(): void {
    const sitesOf = new Map(Array.from(tags, ([sites, tag]) => [tag, sites]));
    const events = hostEvents ?? [];
    hostEvents = undefined;
    tags.clear();
    for (const { kind: number, id, tag, index, bytes, ...span } of native.stopProfile()) {
      const [kind, { device, start }] = [KINDS[number], span];
      if (kind === "queue") events.push({ kind, ...span });
      else if (kind === "kernel")
        events.push({
          kind,
          ...span,
          command: `${id}.${index}`,
          site: sitesOf.get(tag)?.[index] || undefined,
          bytes: bytes || undefined,
        });
      else if (kind === "allocate") this.#buffers.set(id, { device, bytes, start, end: Infinity });
      else this.#buffers.set(id, { ...(this.#buffers.get(id) as BufferLifetime), end: start });
    }
    this.#events = events.toSorted((a, b) => a.start - b.start);
  }
}

export function startProfile(): Profile {
  if (hostEvents) throw new RtError("FAILED_PRECONDITION", "a profile is already running; stop it first");
  hostEvents = [];
  native.startProfile();
  return new Profile();
}
