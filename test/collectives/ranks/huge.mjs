// A sum in place over more elements than MPI can count.
import assert from "node:assert/strict";
import { HalBuffer, MemoryKind } from "@rt/hal/internal";
import { createChannel, device, operationOf, range, submit } from "./group.mjs";

const COUNT = 2 ** 31 + 5;
const PLACES = [0, 2 ** 30, 2 ** 31 - 1, 2 ** 31, COUNT - 1];

const channel = createChannel();
const buffer = HalBuffer.allocate(device, COUNT, MemoryKind.device);
PLACES.forEach((place, index) => buffer.write(place, Uint8Array.of(index + 10 * channel.rank)));
const operation = operationOf({ kind: "all_reduce", reduction: "sum", type: "ui8" });
const all = range(buffer, 0, COUNT);
await submit({ channel, operation, parameter: 0, send: all, receive: all, elementCount: COUNT });
const byte = new Uint8Array(1);
PLACES.forEach((place, index) => {
  buffer.read(place, byte);
  assert.equal(byte[0], 2 * index + 10);
});
console.log(`rank ${channel.rank} of ${channel.count} is right`);
