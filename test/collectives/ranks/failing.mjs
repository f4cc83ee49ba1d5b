// Rank 1 goes wrong in the way that the argument names, while the others wait for it in a collective.
import { setTimeout } from "node:timers/promises";
import { launchedRank } from "@rt/hal/driver";
import { NO_CALL } from "@rt/hal/internal";
import { collect, createChannel, sumOf } from "./group.mjs";

const way = process.argv[2];
if (way === "never-joins" && launchedRank() === 1) process.exit(0);

const channel = createChannel();
await sumOf(channel, [1]);

const WAYS = {
  throws: () => Promise.reject(new Error("this rank cannot go on")),
  "is-killed": () => process.kill(process.pid, "SIGKILL"),
  "exits-early": () => process.exit(0),
  "exits-midway": () => {
    void collect(channel, { kind: "recv", type: "si8", count: 1, parameter: 0, resultLength: 1 });
    return setTimeout(200).then(() => process.exit(0));
  },
  disagrees: () => sumOf(channel, [1, 2, 3]),
  "gives-up": () => {
    const frame = { ...NO_CALL, deadline: performance.now() + 50 };
    return collect(channel, { kind: "recv", type: "si8", count: 1, parameter: 0, resultLength: 1, frame });
  },
  stalls: () => setTimeout(1e6),
};

// Errors are caught, so that it is rt and not the exit code that fails the job.
const report = (error) => console.log(`rank ${channel.rank}: ${error.code}: ${error.message}`);
if (channel.rank !== 1) await sumOf(channel, [1]).catch(report);
else if (way === "throws") await WAYS.throws();
else await WAYS[way]().catch(report);
