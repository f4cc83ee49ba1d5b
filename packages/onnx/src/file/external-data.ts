// The files beside a model that hold its weights.
import { existsSync, statSync } from "node:fs";
import { isAbsolute, join, normalize } from "node:path";
import { RtError } from "@rt/base";
import { readBytes, withFile } from "@rt/formats/internal";
import { damaged } from "./decode.ts";
import type { TensorProto } from "./messages.ts";

export class ExternalData {
  /** The size of each file that the model has asked for, by its path from the folder. */
  readonly files: Map<string, number> = new Map();

  /** A model that is given as bytes has no folder. */
  constructor(private readonly folder: string | undefined) {}

  /** Checks that a tensor's bytes are there, and gives the function that reads them. */
  open(tensor: TensorProto, byteLength: number): () => Uint8Array {
    const field = (name: string): string | undefined => tensor.externalData.find(({ key }) => key === name)?.value;
    const [offset, length] = [field("offset") ?? "0", field("length") ?? `${byteLength}`];
    const name = JSON.stringify(tensor.name ?? "");
    if (!/^\d+$/.test(offset)) throw damaged(`the tensor ${name} has the offset ${JSON.stringify(offset)}`);
    if (Number(length) !== byteLength) throw damaged(`the tensor ${name} needs ${byteLength} bytes, but has ${length}`);
    const location = this.#check(field("location") ?? "");
    const size = this.files.get(location) as number;
    if (Number(offset) + byteLength > size) {
      const problem = `"${location}" is cut short: the tensor ${name} needs ${byteLength} bytes at offset ${offset}, but the file has ${size}`;
      throw new RtError("INVALID_ARGUMENT", problem);
    }
    const path = join(this.folder as string, location);
    return () => withFile(path, (source) => readBytes(source, Number(offset), byteLength, `the tensor ${name}`));
  }

  /** Goes by the text alone: the file may be a link to anywhere, as it is in Hugging Face's cache. */
  #check(given: string): string {
    const refuse = (problem: string): RtError =>
      new RtError("INVALID_ARGUMENT", `its weights are in ${JSON.stringify(given.slice(0, 300))}, ${problem}`);
    const location = normalize(given.replaceAll("\\", "/"));
    if (this.files.has(location)) return location;
    if (isAbsolute(location) || /^[a-z]:/i.test(location) || location.split("/")[0] === "..") {
      throw refuse("which is outside the model's folder; move that file there, and save the model again");
    }
    if (this.folder === undefined)
      throw refuse("which only a model on disk can name; pass the model's path in place of its bytes");
    const path = join(this.folder, location);
    const status = existsSync(path) ? statSync(path) : undefined;
    if (!status?.isFile()) throw refuse("which is missing; put that file beside the model");
    this.files.set(location, status.size);
    return location;
  }
}
