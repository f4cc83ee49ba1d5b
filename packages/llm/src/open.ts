import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { RtError } from "@rt/base";
import { borrow, toRtError } from "@rt/base/internal";
import { readGgufMetadata } from "@rt/formats/internal";
import type { HalDevice } from "@rt/hal/internal";
import { Device, openDevice } from "@rt/runtime";
import { type Engine, PagedEngine } from "./engine/engine.ts";
import type { Vocabulary } from "./engine/generation.ts";
import { type Download, locate } from "./hub.ts";
import { openCheckpoint } from "./models/open.ts";
import { checkConfig, describeFolder } from "./models/folder.ts";
import { describeGguf, partsOf } from "./models/gguf.ts";
import { checkEngineOptions, type EngineOptions } from "./options.ts";
import { Owned } from "./owned.ts";
import { openExport, readExportConfig, type SharktankExport } from "./sharktank/open.ts";
import { readFolderVocabulary, VOCABULARY_FILES } from "./text/folder-vocabulary.ts";
import { readGgufVocabulary } from "./text/gguf-vocabulary.ts";

const TOKENIZER: Download = {
  kind: "tokenizer",
  choose: (files) => files.filter((file) => VOCABULARY_FILES.includes(file)),
};

const MODEL: Download = {
  kind: "model",
  checkConfig: (config, name) => void checkConfig(config, name),
  choose(files, named) {
    if (named && files.includes(named) && /\.gguf$/i.test(named))
      return files.filter((file) => partsOf(named).includes(file));
    const weights = files.filter((file) => /^model(-\d+-of-\d+)?\.safetensors(\.index\.json)?$/.test(file));
    if (!named && weights.length > 0) return [...TOKENIZER.choose(files, named), ...weights];
    const choices = files.filter((file) => /\.gguf$/i.test(file));
    const advice = choices.length > 0 ? `; end the name with one of its files: ${choices.join(", ")}` : "";
    throw new RtError(
      "NOT_FOUND",
      `the repository has no ${named ? `GGUF file ${named}` : "model.safetensors"}${advice}`,
    );
  },
};

/** A file of a checkpoint stands for its folder. */
function folderOf(path: string): string | undefined {
  return statSync(path).isDirectory() ? path : /\.(safetensors|json)$/.test(path) ? dirname(path) : undefined;
}

async function openVocabulary(source: string | URL, options: EngineOptions): Promise<Vocabulary> {
  const path = await locate(source, TOKENIZER, options);
  const folder = folderOf(path);
  if (!folder) return readGgufVocabulary(readGgufMetadata(partsOf(path)[0]), path);
  if (existsSync(join(folder, "tokenizer.json"))) return readFolderVocabulary(folder);
  throw new RtError("NOT_FOUND", `${String(source)} has no tokenizer.json`);
}

/** The engine gets references of its own. */
async function openDevices(given: EngineOptions["device"], count: number, owned: Owned): Promise<Device[]> {
  const devices: Device[] = [];
  const list = Array.isArray(given) ? given : Array.from({ length: count }, () => given);
  for (const each of list as (Device | string | undefined)[]) {
    devices.push(
      owned.add(
        typeof each === "object"
          ? new Device(borrow<HalDevice>(each, Device, "device").retain())
          : await openDevice(each),
      ),
    );
  }
  return devices;
}

async function open(source: string | URL | SharktankExport, options: EngineOptions, owned: Owned): Promise<Engine> {
  const named = options.tokenizer === undefined ? undefined : await openVocabulary(options.tokenizer, options);
  if (typeof source === "object" && source !== null && !(source instanceof URL)) {
    const config = readExportConfig(source);
    const devices = await openDevices(options.device, config.pageElements.length, owned);
    return new PagedEngine(
      await openExport(source, config, devices, options, owned),
      named ?? { eosTokens: [] },
      options,
    );
  }
  const devices = await openDevices(options.device, 1, owned);
  const path = await locate(source, MODEL, options);
  const folder = folderOf(path);
  const metadata = folder ? {} : readGgufMetadata(partsOf(path)[0]);
  const checkpoint = folder ? describeFolder(folder) : describeGguf(metadata, path);
  const vocabulary = named ?? (folder ? readFolderVocabulary(folder) : readGgufVocabulary(metadata, path));
  return new PagedEngine(await openCheckpoint(checkpoint, devices, options, owned), vocabulary, options);
}

/**
 * Opens a checkpoint's folder, a GGUF file, either of them by its name on the hub, or an export of sharktank. What has to
 * be downloaded or compiled for that is kept in rt's cache.
 */
export async function openEngine(source: string | URL | SharktankExport, options: EngineOptions = {}): Promise<Engine> {
  const owned = new Owned();
  try {
    return await open(source, checkEngineOptions(options), owned);
  } catch (error) {
    owned[Symbol.dispose]();
    throw toRtError(error);
  }
}
