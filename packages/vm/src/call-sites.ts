// Which instruction is calling a host function. Compilers from 3.11 keep no source map that could tell afterwards.
import type { Definition } from "./format/definition.ts";

/** The imports whose callers are noted: those that record a command that takes time, and the one that traces tensors. */
export const LOCATED_IMPORTS: RegExp =
  /^hal\.(command_buffer\.(dispatch|dispatch\.indirect|(copy|fill|update)_buffer)|buffer_view\.trace)$/;

/** Translated code sets it just before it calls one of those. Whoever uses it clears it. */
export const caller: { site: string } = { site: "" };

const serials = new WeakMap<Definition, number>();
let lastSerial = 0;

/** It holds only numbers, so it may stand in generated code. */
export function siteOf(definition: Definition, ordinal: number, offset: number): string {
  if (!serials.has(definition)) serials.set(definition, ++lastSerial);
  return `${serials.get(definition)}:${ordinal}:${offset}`;
}
