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
}

let hostEvents: ProfileEvent[] | undefined;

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

  /** Ends the recording, and gives its events in the order of their start. */
  stop(): ProfileEvent[] {
    this.dispose();
    return this.#events;
  }

  protected override onDispose(): void {
    const deviceEvents = native
      .stopProfile()
      .map(({ isKernel, ...rest }): ProfileEvent => ({ kind: isKernel ? "kernel" : "queue", ...rest }));
    this.#events = deviceEvents.concat(hostEvents ?? []).sort((a, b) => a.start - b.start);
    hostEvents = undefined;
  }
}

export function startProfile(): Profile {
  if (hostEvents) throw new RtError("FAILED_PRECONDITION", "a profile is already running; stop it first");
  hostEvents = [];
  native.startProfile();
  return new Profile();
}
