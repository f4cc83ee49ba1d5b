import { expect, test } from "vitest";
import { passed, runProgram } from "./support.ts";

test.each([
  ["a timeout stops a call of a warm model", "warmLimit timeout"],
  ["so does a signal", "warmLimit signal"],
  ["so does the timeout of a blocking call", "warmLimit blocking"],
  ["a burst of calls lets the event loop turn, and other models' calls through", "burst"],
  ["so do many waits that are aborted at once", "abortedBurst"],
  ["a step of the queues looks only at the waits that it ends", "manyWaits"],
  ["models take turns on a device", "turns"],
  ["a call that timed out waiting for its device leaves the state as it was", "stateAfterWaiting call"],
  ["so does a blocking one", "stateAfterWaiting callSync"],
  ["a blocking call does not wait for one that needs the event loop", "blockingBehindReservation"],
  ["calls that timed out behind a long kernel have given their memory back", "memoryOfTimedOut"],
  ["models share one pool, which empties when they are idle", "sharedPool"],
  ["stray writes change no constant of a file, nor mapped weights", "strayWrites path weights"],
  ["nor of an array, nor copied weights", "strayWrites array unalignedWeights"],
  ["nor of owned bytes", "strayWrites owned weights"],
  ["nor of a mapping", "strayWrites mapped weights"],
  ["freeing every other large buffer leaves Node its mappings", "mappings"],
  ["a list of billions of holes is refused at once", "longLists"],
])("%s", async (_title, scenario) => {
  expect(await runProgram("service", scenario.split(" "))).toEqual(passed("ok"));
});
