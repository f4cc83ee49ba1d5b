// The objects of one random program, each beside what the test knows about it.
import assert from "node:assert/strict";
import { RtError } from "@rt/base";

export class World {
  /** Each is `{ kind, object, disposed, ...facts }`. A dropped one leaves the list, and the collector has to free it. */
  entries = [];
  /** Promises that end by themselves, and checks of work that waits for the program to end. */
  pending = [];
  finalChecks = [];
  gates = [];
  hasGarbage = false;

  add(kind, object, facts = {}) {
    const entry = { kind, object, disposed: false, ...facts };
    this.entries.push(entry);
    return entry;
  }

  /** Mostly a live one, so that programs get somewhere. */
  pick(kind, choice) {
    const all = this.entries.filter((entry) => kind === undefined || entry.kind === kind);
    const live = all.filter((entry) => !entry.disposed);
    const from = choice % 8 === 7 || live.length === 0 ? all : live;
    return from[(choice >> 3) % from.length];
  }

  /** Runs `action`, which must throw exactly where one of the entries that it uses was disposed. Returns whether it ran. */
  attempt(used, action) {
    if (used.includes(undefined)) return false;
    if (!used.some((entry) => entry.disposed)) return (action(), true);
    assert.throws(action, isUseAfterDispose);
    return false;
  }

  /** As `attempt`, for a promise that stays in flight. `check` gets its value, and `allow` says which errors may come instead. */
  start(used, action, check, allow = () => false) {
    if (used.includes(undefined)) return false;
    const isLive = !used.some((entry) => entry.disposed);
    const promise = action();
    const outcome = isLive
      ? promise.then(check, (error) => assert.ifError(allow(error) ? undefined : error))
      : assert.rejects(promise, isUseAfterDispose);
    outcome.catch(() => {});
    this.pending.push(outcome);
    return isLive;
  }

  async settle() {
    await Promise.all(this.pending.splice(0));
  }

  async end() {
    for (const gate of this.gates) gate.open();
    await this.settle();
    for (const check of this.finalChecks.splice(0)) await check();
    for (const { object } of this.entries.splice(0)) object.dispose();
    this.gates.length = 0;
  }
}

function isUseAfterDispose(error) {
  assert.ok(error instanceof RtError && error.code === "FAILED_PRECONDITION" && /dispose/.test(error.message), error);
  return true;
}
