// Each rank checks its own result of every collective, and prints one line where all are right.
import assert from "node:assert/strict";
import { createCipheriv } from "node:crypto";
import { broadcastBytes } from "@rt/hal/driver";
import { collect, createChannel, pairOf, REDUCTIONS, sumOf } from "./group.mjs";
import { reduce, TYPES, valuesOf } from "./reference.mjs";

const world = createChannel();
const { rank, count: ranks } = world;
const everyRank = Array.from({ length: ranks }, (_, index) => index);
const last = ranks - 1;
const next = (rank + 1) % ranks;
const previous = (rank + last) % ranks;
/** More than the bytes that one transfer carries. */
const SEVERAL_PIECES = 2 ** 20 + 11;

/** Bytes that look random, and that every rank can work out. */
function bytesOf(owner, length) {
  return createCipheriv("aes-128-ctr", Buffer.alloc(16, owner), Buffer.alloc(16)).update(Buffer.alloc(length));
}

function assertBytes(actual, expected, what) {
  assert(Buffer.compare(actual, expected) === 0, `rank ${rank} has the wrong bytes after ${what}`);
}

async function checkMovements(count, type) {
  const length = count * TYPES[type].size;
  const data = bytesOf(rank, length);
  const gathered = Buffer.concat(everyRank.map((owner) => bytesOf(owner, length)));
  const whole = bytesOf(rank, length * ranks);
  const dealt = Buffer.concat(everyRank.map((owner) => bytesOf(owner, length * (rank + 1)).subarray(length * rank)));
  const gather = { kind: "all_gather", resultLength: length * ranks };
  const deal = { kind: "all_to_all", data: whole, count: count * ranks };
  const ring = { kind: "send_recv", parameter: pairOf(next, previous) };
  const chain = { kind: "send_recv", parameter: pairOf(rank === last ? -1 : next, rank - 1) };
  const inPlace = { sendOffset: 0, receiveOffset: 0 };
  for (const [request, expected] of [
    [gather, gathered],
    [{ ...gather, count: count * ranks }, gathered],
    [{ ...gather, ...inPlace, sendOffset: rank * length }, gathered],
    [deal, dealt],
    [{ ...deal, ...inPlace }, dealt],
    [{ kind: "broadcast", parameter: last }, bytesOf(last, length)],
    [{ kind: "broadcast", resultLength: rank === 0 ? 0 : length }, bytesOf(0, rank === 0 ? 0 : length)],
    [ring, bytesOf(previous, length)],
    [{ ...ring, ...inPlace }, bytesOf(previous, length)],
    [chain, rank === 0 ? Buffer.alloc(length) : bytesOf(previous, length)],
    // Every rank sends before any receives, with a collective in between.
    [{ kind: "send", parameter: next, resultLength: 0 }, Buffer.alloc(0)],
    [gather, gathered],
    [{ kind: "recv", parameter: previous }, bytesOf(previous, length)],
  ]) {
    assertBytes(
      await collect(world, { type, count, data, ...request }),
      expected,
      `${request.kind} of ${count} ${type}`,
    );
  }
}

async function checkReductions(count, type, reduction) {
  const length = count * TYPES[type].size;
  const sources = everyRank.map((owner) => bytesOf(owner, length * ranks));
  const partOf = (index) => sources.map((bytes) => bytes.subarray(index * length, (index + 1) * length));
  const request = { type, reduction, count, data: partOf(0)[rank] };
  const total = reduce(type, reduction, partOf(0));
  for (const [variant, expected] of [
    [{ kind: "all_reduce" }, total],
    [{ kind: "all_reduce", sendOffset: 0, receiveOffset: 0 }, total],
    [{ kind: "reduce", parameter: last, resultLength: rank === last ? length : 0 }, rank === last ? total : []],
    [{ kind: "reduce_scatter", data: sources[rank], resultLength: length }, reduce(type, reduction, partOf(rank))],
  ]) {
    const actual = valuesOf(type, await collect(world, { ...request, ...variant }));
    assert.deepEqual(actual, expected, `${variant.kind} (${reduction}) of ${count} ${type} on rank ${rank}`);
  }
}

async function checkLongReductions() {
  const count = SEVERAL_PIECES;
  const sources = everyRank.map((owner) => bytesOf(owner, count * ranks));
  const total = new Uint8Array(count * ranks);
  for (const source of sources) for (let at = 0; at < total.length; at++) total[at] += source[at];
  const request = { type: "ui8", reduction: "sum", data: sources[rank] };
  assertBytes(await collect(world, { ...request, kind: "all_reduce", count: count * ranks }), total, "all_reduce");
  const atRoot = await collect(world, { ...request, kind: "reduce", count: count * ranks });
  assertBytes(atRoot, rank === 0 ? total : Buffer.alloc(total.length, 0xee), "reduce");
  const part = await collect(world, { ...request, kind: "reduce_scatter", count, resultLength: count });
  assertBytes(part, total.subarray(rank * count, (rank + 1) * count), "reduce_scatter");
}

async function membersOf(channel) {
  const request = { kind: "all_gather", type: "ui8", count: 1, data: Uint8Array.of(rank), resultLength: channel.count };
  return [...(await collect(channel, request))];
}

async function checkSplits() {
  const sameParity = everyRank.filter((other) => other % 2 === rank % 2).reverse();
  const half = world.split(rank % 2, -rank);
  assert.deepEqual([half.rank, await membersOf(half)], [sameParity.indexOf(rank), sameParity]);
  // Equal keys keep the parent's order, and a part outlives its parent.
  const same = half.split(7, 0);
  half.release();
  assert.deepEqual(await membersOf(same), sameParity);
  const followers = world.split(rank === 0 ? -1 : 0, 0);
  assert.deepEqual(followers && (await membersOf(followers)), rank === 0 ? null : everyRank.slice(1));
}

async function checkGroups() {
  const names = rank % 2 ? ["a", "b"] : ["b", "a"];
  const { a, b } = Object.fromEntries(names.map((group) => [group, createChannel({ group })]));
  const sendOn = (channel, value) =>
    collect(channel, { kind: "send", type: "ui8", count: 1, parameter: next, data: Uint8Array.of(value) });
  const receiveOn = (channel) =>
    collect(channel, { kind: "recv", type: "ui8", count: 1, parameter: previous, resultLength: 1 });
  await sendOn(a, 1);
  await sendOn(b, 2);
  assert.deepEqual([...(await receiveOn(b)), ...(await receiveOn(a))], [2, 1]);
  assert.deepEqual(await sumOf(createChannel({ rank: 0, count: 1 }), [rank]), [rank]);
  assert.deepEqual(await sumOf(createChannel({ rank, count: ranks, id: Uint8Array.of(9) }), [1]), [ranks]);
}

await checkMovements(0, "f32");
await checkMovements(SEVERAL_PIECES, "si8");
for (const type of Object.keys(TYPES)) {
  await checkMovements(3, type);
  for (const reduction of REDUCTIONS) await checkReductions(type.endsWith("f16") ? 601 : 37, type, reduction);
}
await checkReductions(0, "f32", "sum");
await checkReductions(2051, "f64", "average");
await checkLongReductions();
await checkSplits();
await checkGroups();
const shared = bytesOf(rank, 128);
broadcastBytes(shared);
assertBytes(shared, bytesOf(0, 128), "broadcastBytes");
console.log(`rank ${rank} of ${ranks} is right`);
