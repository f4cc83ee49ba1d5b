// Times SmolLM2 as a chat would drive it: each step has a new position, so its graphs change, and reads its token back.
// usage: generate.mjs FOLDER/smollm2
import { join } from "node:path";
import { load, tensor } from "@rt/runtime";

const STEPS = 200;
const folder = process.argv[2];
const parameters = { model: [join(folder, "weights.irpa")] };
const model = await load(join(folder, "cuda.vmfb"), { device: "cuda://0", parameters });
let cache = tensor(new Float32Array(30720 * 192), [30720, 192]);
let token = tensor(Int32Array.of(504));

async function medianMicroseconds(method) {
  const times = [];
  for (let position = 0; position < STEPS; position++) {
    const start = performance.now();
    const [next, logits, nextCache] = await model[method]("decode", [token, position, cache]);
    next.readSync();
    for (const used of [token, logits, cache]) used.dispose();
    [token, cache] = [next, nextCache];
    times.push(1000 * (performance.now() - start));
  }
  return times.sort((a, b) => a - b)[STEPS / 2].toFixed(0);
}

console.log(`callSync ${await medianMicroseconds("callSync")} us, call ${await medianMicroseconds("call")} us a step`);
