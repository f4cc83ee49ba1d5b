// usage: serving.mjs FOLDER COUNT. Serves a checkpoint from eight devices, to clients of which a third leave early.
import assert from "node:assert/strict";
import { openEngine, startServer } from "@rt/llm";
import { args, disposeAll, eventually, assertNothingLeft, openEight } from "./devices.mjs";

const devices = await openEight();
const engine = await openEngine(args[0], { device: devices, pages: 40 });
const server = await startServer({ engine, port: 0 });
let [sent, whole] = [0, 0];

async function ask(index) {
  const controller = new AbortController();
  const prompt = Array.from({ length: 1 + 10 * (index % 4) }, (_, at) => (at < 16 ? at : index % 256));
  const body = JSON.stringify({ prompt, max_tokens: 4, ignore_eos: true, stream: true });
  if (index % 6 === 0) setTimeout(() => controller.abort(), index % 50);
  let text = "";
  try {
    const response = await fetch(`${server.url}/v1/completions`, { method: "POST", body, signal: controller.signal });
    for await (const chunk of response.body) {
      text += Buffer.from(chunk);
      if (index % 6 === 1) return controller.abort();
    }
  } catch (error) {
    if (controller.signal.aborted) return;
    throw error;
  }
  assert.match(text, /^(data: \{"id".*\n\n){4}data: \[DONE\]\n\n$/);
  whole++;
}

await Promise.all(
  Array.from({ length: 48 }, async () => {
    while (sent < Number(args[1])) await ask(sent++);
  }),
);
await server.close();
assert.ok(whole >= 0.6 * sent && whole < sent);
await eventually(() => assert.equal(engine.statistics().usedPages, 0));
disposeAll(engine, devices);
await assertNothingLeft();
