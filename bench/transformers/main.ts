// Runs five pipelines of transformers.js on rt and on onnxruntime-node, compares their answers, and prints their times.
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { cacheFolder } from "@rt/compiler-bridge";
import { makeMissing } from "../onnxruntime/zoo.ts";
import { figureOf, ratioOf } from "../speed/measure.ts";
import { formatFigure, formatRatio } from "../speed/table.ts";
import { distance, hubFolder, makeProject } from "./projects.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    zoo: { type: "string", default: join(cacheFolder(), "bench", "zoo") },
    rounds: { type: "string", default: "3" },
    seconds: { type: "string", default: "2" },
  },
});
const zoo = resolve(values.zoo);
const TOLERANCE = 1e-4;

async function exported(workload: string, repository: string): Promise<[string, object]> {
  await makeMissing(zoo, [workload]);
  return [join(zoo, ".exports", repository), { subfolder: "" }];
}

const WHISPER_FILES = [
  "generation_config.json",
  "preprocessor_config.json",
  "onnx/encoder_model.onnx",
  "onnx/decoder_model_merged.onnx",
];
const MODELS: Record<string, () => Promise<[folder: string, options: object]>> = {
  "feature-extraction": async () => [await hubFolder("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), {}],
  "text-classification": () => exported("distilbert", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
  "text-generation": () => exported("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct"),
  translation: () => exported("t5-decoder", "google-t5/t5-small"),
  "automatic-speech-recognition": async () => [await hubFolder("Xenova/whisper-tiny", ...WHISPER_FILES), {}],
};

const projects = join(cacheFolder(), "bench", "transformers");
const both = [await makeProject(join(projects, "rt"), "rt"), await makeProject(join(projects, "peer"), "peer")];
console.log("| Task | rt | onnxruntime-node | rt / onnxruntime | The same, from start to first answer | Difference |");
console.log("| --- | --- | --- | --- | --- | --- |");
for (const task of positionals.length > 0 ? positionals : Object.keys(MODELS)) {
  const model = await MODELS[task]();
  // This run fills the cache.
  const answers = [(await both[0](task, ...model)).answer];
  const [calls, starts]: number[][][] = [0, 1].map(() => [[], []]);
  for (let round = 0; round < Number(values.rounds); round++) {
    for (const [index, run] of both.entries()) {
      const { answer, firstMs, times } = await run(task, ...model, Number(values.seconds));
      answers.push(answer);
      calls[index].push(1000 * figureOf(times).median);
      starts[index].push(1000 * firstMs);
    }
  }
  const difference = Math.max(...answers.map((answer) => distance(answer, answers.at(-1))));
  const [rt, peer] = calls.map(figureOf);
  const start = ratioOf(figureOf(starts[0]), figureOf(starts[1])).median.toFixed(2);
  console.log(
    `| ${[task, formatFigure(rt), formatFigure(peer), formatRatio(rt, peer), start, difference.toExponential(0)].join(" | ")} |`,
  );
  if (difference <= TOLERANCE) continue;
  console.error(`The answers differ: ${JSON.stringify([answers[0], answers.at(-1)]).slice(0, 2000)}`);
  process.exitCode = 1;
}
