import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import type { Embedder, Engine, Server } from "@rt/llm";
import type { Device } from "@rt/runtime";
import { reportFailure } from "../failure.ts";
import { formatHelp } from "../flags/help.ts";
import { parseFlags } from "../flags/parse.ts";
import type { FlagSpecs, FlagValues } from "../flags/spec.ts";
import { loadLlm, MODEL_FLAGS, MODEL_HELP, openModel, withDevices } from "../language/model.ts";
import { deviceOptions, driverFlags } from "../session/devices.ts";
import { note, print } from "../terminal.ts";

const USAGE = `usage: rt serve MODEL [--port=N] [flags]
Serves OpenAI's API under /v1, with /health and /metrics. ${MODEL_HELP} An ONNX encoder in its place serves embeddings.`;

const FLAGS = {
  port: { type: "integer", minimum: 0, default: 8000, help: "0 takes a free one." },
  host: { type: "string", default: "127.0.0.1", help: "0.0.0.0 lets other machines connect." },
  api_key: { type: "string", help: "Requests must bring it. The default is RT_API_KEY, which other users cannot see." },
  name: { type: "string", help: "The model's name in the API. With it, requests for other models are refused." },
  embeddings: {
    type: "string",
    help: "An ONNX encoder to serve beside the model: its file, its folder or its hub name.",
  },
  max_body_bytes: { type: "integer", minimum: 1, help: "The default is 4 MiB." },
  max_queue: {
    type: "integer",
    minimum: 1,
    help: "The most answers that may run or wait at once. The default is 256.",
  },
  drain_seconds: {
    type: "integer",
    minimum: 0,
    default: 30,
    help: "How long answers may go on after SIGTERM or SIGINT.",
  },
  ...MODEL_FLAGS,
} as const satisfies FlagSpecs;

/** The clients need not know where the server keeps its files. */
const nameOf = (model: string): string => (existsSync(model) ? basename(resolve(model)) : model);

async function openMain(model: string, flags: FlagValues<typeof FLAGS>, devices: Device[]): Promise<Engine | Embedder> {
  const openEncoder = (): Promise<Embedder> => loadLlm().openEmbedder(model, { device: devices[0] });
  if (/\.onnx$/i.test(model)) return openEncoder();
  try {
    return await openModel(model, flags, devices);
  } catch (error) {
    // Only its content tells that a folder or a repository is an encoder's.
    const isMissing = (thrown: unknown): boolean => ["NOT_FOUND", "UNAVAILABLE"].includes(toRtError(thrown).code);
    const isOtherFolder = toRtError(error).code === "UNIMPLEMENTED" && existsSync(model);
    if (/\.(gguf|vmfb|mlir|json|safetensors)$/i.test(model) || (!isMissing(error) && !isOtherFolder)) throw error;
    return openEncoder().catch((second: unknown) => Promise.reject(isMissing(second) ? error : second));
  }
}

/** The first signal drains the server, and a second one cuts the answers off. */
function closeOnSignal(server: Server, drainSeconds: number): Promise<void> {
  const controller = new AbortController();
  let isDraining = false;
  return new Promise((resolve) => {
    function onSignal(): void {
      if (isDraining) return controller.abort();
      isDraining = true;
      setTimeout(() => controller.abort(), Math.min(1000 * drainSeconds, 2 ** 31 - 1)).unref();
      resolve(server.close({ signal: controller.signal }));
    }
    process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  });
}

export async function main(args: readonly string[]): Promise<number> {
  const parsed = parseFlags(args, FLAGS, { moreFlags: driverFlags });
  const { values: flags, positionals } = parsed;
  if (parsed.help) {
    print(formatHelp(USAGE, { ...FLAGS, ...driverFlags() }));
    return 0;
  }
  if (positionals.length !== 1) {
    throw new RtError(
      "INVALID_ARGUMENT",
      `expected one model to serve, but got ${positionals.join(", ") || "none"}; see "rt serve --help"`,
    );
  }
  const [model, { embeddings, host }, llm] = [positionals[0], flags, loadLlm()];
  const [uris, options] = [flags.device, deviceOptions(parsed)];
  using first = await withDevices(uris, options, (devices) => openMain(model, flags, devices));
  if (embeddings && "embed" in first)
    throw new RtError("INVALID_ARGUMENT", `${model} is an encoder itself, so --embeddings is one too many`);
  using second = embeddings
    ? await withDevices(uris.slice(0, 1), options, ([device]) => llm.openEmbedder(embeddings, { device }))
    : undefined;

  const [name, apiKey] = [flags.name ?? nameOf(model), flags.api_key ?? process.env.RT_API_KEY];
  const server = await llm.startServer({
    ...("embed" in first ? { embedder: first, embedderName: name } : { engine: first, engineName: name }),
    ...(embeddings && { embedder: second, embedderName: nameOf(embeddings) }),
    ...{ host, port: flags.port, apiKey, maxBodyBytes: flags.max_body_bytes, maxQueue: flags.max_queue },
    checksNames: flags.name !== undefined,
    onError: reportFailure,
  });
  const closed = closeOnSignal(server, flags.drain_seconds);
  if (!apiKey && !/\/\/(127\.|\[::1\])/.test(server.url))
    note("anyone who reaches this machine can use the server; set RT_API_KEY");
  print(`Serving ${name} at ${server.url}\n`);
  await closed;
  return 0;
}
