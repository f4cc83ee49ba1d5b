import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../support/run-process.ts";

const CLIENTS = 64;
const SECONDS = process.env.RT_TEST_LARGE ? 60 : 6;
const TEXTS = ["Cats.", "The cat sat on the mat.", "Interest rates rose sharply in the third quarter of the year."];

test.runIf(process.env.RT_TEST_MODELS)(
  "the example server gives 64 clients right answers while some leave, keeps its memory flat, and shuts down",
  { timeout: 900_000 },
  async () => {
    const options = { cwd: ROOT, env: { ...process.env, PORT: "0" }, stdio: ["ignore", "pipe", "inherit"] };
    const server = spawn(process.execPath, ["--import=tsx", "examples/server/main.ts"], options);
    onTestFinished(() => void server.kill("SIGKILL"));
    const url = /http:\S+/.exec(String(await once(server.stdout, "data")))[0];
    const peakMegabytes = () =>
      Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))[1]) / 1024;
    const post = (body: unknown, signal?: AbortSignal) =>
      fetch(url, { method: "POST", body: JSON.stringify(body), signal });
    const embed = async (text: string, signal?: AbortSignal) => (await (await post([text], signal)).json())[0];

    const expected = [];
    for (const text of TEXTS) expected.push(await embed(text));
    expect(expected[0]).toHaveLength(384);
    expect(expected[0]).not.toEqual(expected[1]);
    expect((await post({ text: "no array" })).status).toBe(400);

    const counts = { answered: 0, left: 0 };
    async function client(end: number, seed: number) {
      for (let turn = seed; performance.now() < end && turn < seed + 10_000; turn++) {
        const mixed = Math.imul(turn, 0x9e3779b1) >>> 8;
        const signal = mixed % 4 === 0 ? AbortSignal.timeout(mixed % 97) : undefined;
        const vector = await embed(TEXTS[turn % 3], signal).catch((error) => expect(error.name).toBe("TimeoutError"));
        if (Array.isArray(vector)) expect(vector).toEqual(expected[turn % 3]);
        counts[Array.isArray(vector) ? "answered" : "left"]++;
      }
    }
    const load = (seconds: number) =>
      Promise.all(
        Array.from({ length: CLIENTS }, (_, index) => client(performance.now() + seconds * 1000, index * 10_000)),
      );
    await load(SECONDS / 2);
    const warm = peakMegabytes();
    await load(SECONDS);
    console.log(`${JSON.stringify(counts)}; peak memory ${warm.toFixed(0)} MB, then ${peakMegabytes().toFixed(0)} MB`);
    expect(peakMegabytes()).toBeLessThan(warm * 1.25);
    expect(Math.min(counts.answered, counts.left)).toBeGreaterThan(0);

    const running = post(Array(64).fill(TEXTS[2]));
    // An answer to a later request shows that the server has taken this one.
    await setTimeout(50);
    await embed(TEXTS[0]);
    const exit = once(server, "exit");
    server.kill("SIGTERM");
    expect(await (await running).json()).toHaveLength(64);
    expect(await exit).toEqual([0, null]);
  },
);
