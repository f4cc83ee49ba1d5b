import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { types } from "node:util";
import { RtError } from "@rt/base";
import { invalidArgument, sniff, toRtError } from "@rt/base/internal";
import { decodeText, hasByteOrderMark } from "@rt/formats/internal";
import { digestFile } from "./cache/digest.ts";

/** MLIR as a string. */
export interface SourceText {
  readonly text: string;
  /** What diagnostics call it. The default is `model.mlir`. */
  readonly name?: string;
}

/** A file's path or URL, the bytes of an ONNX model, or MLIR text. */
export type SourceInput = string | URL | Uint8Array | ArrayBuffer | SourceText;

export interface OnnxSource {
  readonly kind: "onnx";
  /** A path, or a copy of the caller's bytes. */
  readonly content: string | Uint8Array<ArrayBuffer>;
  readonly label: string;
}

export type CheckedSource =
  | OnnxSource
  | { readonly kind: "mlir"; readonly path: string }
  | { readonly kind: "text"; readonly text: string; readonly name: string };

function readHead(path: string): Buffer {
  try {
    if (!statSync(path).isFile()) throw new RtError("INVALID_ARGUMENT", "it is a folder, a pipe or a device");
    const head = Buffer.alloc(4096);
    const file = openSync(path, "r");
    try {
      return head.subarray(0, readSync(file, head));
    } finally {
      closeSync(file);
    }
  } catch (thrown) {
    const { code, message } = toRtError(thrown);
    const hint = /[{\n]/.test(path) ? "; to compile a string, pass { text }" : "";
    const reason = code === "NOT_FOUND" ? "there is no such file" : message;
    throw new RtError(code, `cannot read "${path.slice(0, 300)}": ${reason}${hint}`, { cause: thrown });
  }
}

/** Goes by content, since a hub's cache names its files by their hashes. */
function kindOf(path: string, head: Buffer): "mlir" | "onnx" {
  // Protobuf's tag for the first field of a model, its IR version.
  if (head[0] === 0x08) return "onnx";
  const { kind, description } = sniff(head);
  if (kind === "mlir") return kind;
  if (kind === "unknown") return /\.onnx$/i.test(path) ? "onnx" : "mlir";
  const hint = head.includes("module.fb") ? ", a module that is compiled already; pass it to load()" : "";
  throw new RtError("INVALID_ARGUMENT", `${path}: expected MLIR or an ONNX model, but it is ${description}${hint}`);
}

/** The compiler refuses a byte-order mark and UTF-16, which editors and shells on Windows write. */
function checkFile(path: string): CheckedSource {
  const head = readHead(path);
  if (!hasByteOrderMark(head))
    return kindOf(path, head) === "onnx" ? { kind: "onnx", content: path, label: path } : { kind: "mlir", path };
  return { kind: "text", text: decodeText(readFileSync(path)), name: path };
}

export function checkSource(source: SourceInput): CheckedSource {
  if (source instanceof URL || (typeof source === "string" && /^(file|https?):\/\//.test(source))) {
    if (new URL(source).protocol !== "file:") {
      throw invalidArgument("the source", "a local file (download it first)", String(source));
    }
    return checkSource(fileURLToPath(source));
  }
  if (typeof source === "string") return checkFile(source);
  if (types.isUint8Array(source) || types.isAnyArrayBuffer(source)) {
    const content = new Uint8Array(types.isUint8Array(source) ? source : new Uint8Array(source));
    return { kind: "onnx", content, label: "the model's bytes" };
  }
  const { text, name = "model.mlir" } = Object(source) as SourceText;
  if (typeof text !== "string")
    throw invalidArgument("the source", "a path, a file's URL, an ONNX model's bytes or { text }", source);
  if (typeof name !== "string" || name.includes("\0")) throw invalidArgument("the source's name", "a string", name);
  return { kind: "text", text: text.replace(/^\ufeff/, ""), name };
}

/** Keeps a result out of the cache where its source was edited during the work. */
export async function checkUnchanged(path: string, digest: string): Promise<void> {
  if ((await digestFile(path)) === digest) return;
  throw new RtError("ABORTED", `${path} changed while it was being compiled; try again`);
}
