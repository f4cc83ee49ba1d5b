// What `rt serve` and `rt chat` share: the flags that say how to open a language model.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { RtError } from "@rt/base";
import type { Precision } from "@rt/compiler-bridge";
import type { Engine } from "@rt/llm";
import { type Device, type DeviceOptions, openDevice } from "@rt/runtime";
import type { FlagValues } from "../flags/spec.ts";

export const MODEL_HELP =
  "MODEL is a checkpoint's folder, a GGUF file, a name on Hugging Face's hub (owner/name, or owner/name/file.gguf), or the .vmfb or .mlir of a sharktank export.";

export const MODEL_FLAGS = {
  device: { type: "strings", help: "The default is local-task. Give it several times to split the model." },
  context_length: {
    type: "integer",
    minimum: 2,
    help: "Lowers the most tokens that a prompt and its answer may have.",
  },
  pages: { type: "integer", minimum: 1, help: "The size of the key-value cache, in pages of usually 16 tokens." },
  batch_tokens: { type: "integer", minimum: 1, help: "About how many tokens a step takes. The default is 512." },
  precision: { type: "string", choices: ["f32", "tf32", "bf16", "f16"], help: "Lets products round their operands." },
  tokenizer: {
    type: "string",
    help: "A folder, a hub name or a GGUF file with the tokenizer. An export needs it for text.",
  },
  config: { type: "string", help: "An export's config. The default is the config.json beside it." },
  parameters: { type: "strings", help: "A file of an export's weights." },
} as const;

/** It is an optional peer, so that those who only run modules need not install it. */
export function loadLlm(): typeof import("@rt/llm") {
  const require = createRequire(import.meta.filename);
  try {
    require.resolve("@rt/llm");
  } catch {
    throw new RtError(
      "FAILED_PRECONDITION",
      'this command needs the package @rt/llm; add it with "npm install @rt/llm"',
    );
  }
  return require("@rt/llm");
}

/** Opens the devices for as long as `open` takes. What it gives holds references of its own. */
export async function withDevices<Result>(
  uris: readonly string[],
  options: DeviceOptions,
  open: (devices: Device[]) => Promise<Result>,
): Promise<Result> {
  const devices: Device[] = [];
  try {
    for (const uri of uris.length > 0 ? uris : [undefined]) devices.push(await openDevice(uri, options));
    return await open(devices);
  } finally {
    for (const device of devices) device.dispose();
  }
}

export function openModel(
  model: string,
  flags: FlagValues<typeof MODEL_FLAGS>,
  devices: readonly Device[],
): Promise<Engine> {
  const { context_length: contextLength, pages, batch_tokens: batchTokens, tokenizer } = flags;
  const isExport = flags.config !== undefined || flags.parameters.length > 0 || /\.(vmfb|mlir|mlirbc)$/.test(model);
  if (isExport && flags.parameters.length === 0)
    throw new RtError("INVALID_ARGUMENT", "an export needs its weights in --parameters");
  const parameters = flags.parameters.map((file) => file.replace(/^model=/, ""));
  const source = isExport
    ? { module: model, config: flags.config ?? join(dirname(model), "config.json"), parameters }
    : model;
  const device = devices.length === 1 ? devices[0] : devices;
  return loadLlm().openEngine(source, {
    device,
    contextLength,
    pages,
    batchTokens,
    tokenizer,
    precision: flags.precision as Precision | undefined,
  });
}
