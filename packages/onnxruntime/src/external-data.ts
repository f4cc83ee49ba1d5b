// The option externalData gives the files that a model names. compile() wants them beside it, so they are put there.
import { rmSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { invalidArgument } from "@rt/base/internal";
import type { InferenceSession } from "onnxruntime-common";

type ExternalData = NonNullable<InferenceSession.SessionOptions["externalData"]>;

async function place(path: string, content: unknown): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  if (typeof content === "string") return symlink(resolve(content), path);
  const bytes = content instanceof Blob ? await content.arrayBuffer() : (content as ArrayBuffer | Uint8Array);
  await writeFile(path, bytes instanceof Uint8Array ? bytes : new Uint8Array(bytes), { flag: "wx" });
}

/** They may hold gigabytes, and few programs release their sessions before they end. */
const folders = new Set<string>();

function removeAll(): void {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
}

export async function makeFolder(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "rt-onnxruntime-"));
  if (folders.size === 0) process.on("exit", removeAll);
  folders.add(folder);
  return folder;
}

export async function removeFolder(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true });
  folders.delete(folder);
  if (folders.size === 0) process.off("exit", removeAll);
}

/** Fills an empty folder, and gives the model's path in it. */
export async function layOut(folder: string, source: string | Uint8Array, externalData: ExternalData): Promise<string> {
  for (const file of externalData) {
    const { path, data } = (typeof file === "string" ? { path: file, data: file } : file) as {
      path?: unknown;
      data?: unknown;
    };
    const target = typeof path === "string" ? resolve(folder, path) : "";
    if (!target.startsWith(`${folder}/`))
      throw invalidArgument("a path in externalData", "one within the model's folder", path);
    await place(target, data);
  }
  const model = join(folder, ".model.onnx");
  await place(model, source);
  if (typeof source !== "string") return model;
  // The files that the option leaves out are still those beside the model.
  const given = new Set(await readdir(folder));
  for (const name of await readdir(dirname(source))) {
    if (!given.has(name)) await place(join(folder, name), join(dirname(source), name));
  }
  return model;
}
