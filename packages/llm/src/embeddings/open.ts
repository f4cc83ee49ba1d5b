import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { RtError } from "@rt/base";
import { compile, type WorkOptions } from "@rt/compiler-bridge";
import { type Device, type DType, load, type Model } from "@rt/runtime";
import { z } from "zod";
import { check } from "../check.ts";
import { readOptionalJson } from "../files.ts";
import { type Download, locate } from "../hub.ts";
import { readFolderVocabulary, VOCABULARY_FILES } from "../text/folder-vocabulary.ts";
import { BatchingEmbedder, type Embedder, type Encoder, INPUTS, type Pooling } from "./embedder.ts";

export interface EmbedderOptions extends WorkOptions {
  readonly device?: Device | string;
}

const MODEL_FILES = ["model.onnx", "onnx/model.onnx"];
const POOLING_FILE = "1_Pooling/config.json";
const POOLINGS: Readonly<Record<string, Pooling>> = {
  pooling_mode_mean_tokens: "mean",
  pooling_mode_cls_token: "cls",
  pooling_mode_lasttoken: "lasttoken",
};
const OUTPUTS = ["sentence_embedding", "last_hidden_state", "token_embeddings"];

const ENCODER: Download = {
  kind: "encoder",
  choose(files, named) {
    const model = (named ? [named] : MODEL_FILES).find((file) => files.includes(file));
    if (!model) throw new RtError("NOT_FOUND", `the repository has no ${named ?? MODEL_FILES.join(" or ")}`);
    return files.filter((file) => file.startsWith(model) || file === POOLING_FILE || VOCABULARY_FILES.includes(file));
  },
};

const size = z.number().min(1).optional();
const LIMITS = z.object({ vocab_size: size, max_position_embeddings: size, model_max_length: size });

function findFiles(path: string): { model: string; folder: string } {
  if (!statSync(path).isDirectory()) {
    const folder = dirname(path);
    const isBelow = basename(folder) === "onnx" && !existsSync(join(folder, "tokenizer.json"));
    return { model: path, folder: isBelow ? dirname(folder) : folder };
  }
  const model = MODEL_FILES.map((file) => join(path, file)).find(existsSync);
  if (model) return { model, folder: path };
  throw new RtError("NOT_FOUND", `${path} has no ${MODEL_FILES.join(" or ")}`);
}

/** As sentence-transformers states it. */
function readPooling(folder: string): Pooling {
  const path = join(folder, POOLING_FILE);
  const modes = Object.entries(Object(readOptionalJson(path))).filter(
    ([key, value]) => key.startsWith("pooling_mode_") && value,
  );
  if (modes.length === 0) return "mean";
  if (modes.length === 1 && modes[0][0] in POOLINGS) return POOLINGS[modes[0][0]];
  throw new RtError(
    "UNIMPLEMENTED",
    `${path} asks for ${modes.map(([key]) => key).join(" and ")}, which rt does not do`,
  );
}

function portsOf(model: Model, label: string): Pick<Encoder, "inputs" | "output"> {
  const main = model.functions.find(({ name }) => name === "main");
  const inputs = (main?.inputs ?? []).map(({ name = "", dtype }) => ({ name, dtype: dtype as DType }));
  const outputs = (main?.outputs ?? []).map(({ name }) => name);
  const output = OUTPUTS.map((name) => outputs.indexOf(name)).find((index) => index >= 0);
  const names = inputs.map(({ name }) => name);
  const takesText =
    names.every((name) => Object.hasOwn(INPUTS, name)) &&
    names.includes("input_ids") &&
    names.includes("attention_mask");
  if (takesText && output !== undefined) return { inputs, output };
  const expected = `take input_ids, attention_mask and perhaps token_type_ids, and give one of ${OUTPUTS.join(", ")}`;
  const found = `takes ${names.slice(0, 5).join(", ")} and gives ${outputs.slice(0, 5).join(", ")}`;
  throw new RtError("INVALID_ARGUMENT", `an encoder must ${expected}, but ${label} ${found}`);
}

/** Opens an .onnx file with its tokenizer.json, their folder, or either by its name on the hub. */
export async function openEmbedder(source: string | URL, options: EmbedderOptions = {}): Promise<Embedder> {
  const { device, signal, progress } = options;
  const { model: path, folder } = findFiles(await locate(source, ENCODER, options));
  const { tokenizer } = readFolderVocabulary(folder);
  if (!tokenizer) throw new RtError("NOT_FOUND", `${folder} has no tokenizer.json`);
  const [config, tokenizerConfig] = ["config.json", "tokenizer_config.json"].map((file) =>
    check(LIMITS, readOptionalJson(join(folder, file)), join(folder, file)),
  );
  const contextLength = Math.min(config.max_position_embeddings ?? 512, tokenizerConfig.model_max_length ?? Infinity);
  const facts = {
    tokenizer,
    pooling: readPooling(folder),
    contextLength,
    vocabularySize: config.vocab_size ?? tokenizer.size,
  };

  using compiled = await compile(path, { device, signal, progress });
  const model = await load(compiled, { device, signal });
  try {
    return new BatchingEmbedder({ model, ...portsOf(model, path), ...facts });
  } catch (error) {
    model.dispose();
    throw error;
  }
}
