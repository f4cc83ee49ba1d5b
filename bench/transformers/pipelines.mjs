// An ordinary transformers.js program, which knows nothing of rt. It prints a task's answer and its times as JSON.
// usage: node pipelines.mjs TASK FOLDER OPTIONS SECONDS
import { pipeline } from "@huggingface/transformers";

const TEXTS = [
  "The cat sat on the mat.",
  "I loved every minute of this film, and would gladly watch it again tomorrow.",
];
const GREEDY = { do_sample: false, min_new_tokens: 24, max_new_tokens: 24 };
const chirp = Float32Array.from({ length: 48_000 }, (_, index) => 0.2 * Math.sin(index * index * 2e-6));

const TASKS = {
  "feature-extraction": async (run) => (await run(TEXTS, { pooling: "mean", normalize: true })).tolist(),
  "text-classification": (run) => run(TEXTS, { top_k: 2 }),
  "text-generation": (run) => run("Once upon a time, in a small village by the sea,", GREEDY),
  translation: (run) => run(`translate English to German: ${TEXTS[1]}`, GREEDY),
  "automatic-speech-recognition": (run) => run(chirp, { language: "en", ...GREEDY }),
};

const [task, folder, options, seconds] = process.argv.slice(2);
const start = performance.now();
const run = await pipeline(task, folder, { dtype: "fp32", local_files_only: true, ...JSON.parse(options) });
const answer = await TASKS[task](run);
const firstMs = performance.now() - start;

const times = [];
for (const end = performance.now() + 1000 * seconds; performance.now() < end;) {
  const before = performance.now();
  await TASKS[task](run);
  times.push(performance.now() - before);
}
await run.dispose();
console.log(JSON.stringify({ answer, firstMs, times }));
