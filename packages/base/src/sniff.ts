export type ContentKind =
  | "lfs-pointer"
  | "html"
  | "mlir"
  | "onnx"
  | "npy"
  | "irpa"
  | "gguf"
  | "safetensors"
  | "elf"
  | "zip"
  | "json"
  | "empty"
  | "unknown";

export interface Content {
  readonly kind: ContentKind;
  /** For the message when it is not what was expected. */
  readonly description: string;
}

const KINDS: readonly (readonly [ContentKind, RegExp, string])[] = [
  ["lfs-pointer", /^version https:\/\/git-lfs/, 'a Git LFS pointer (run "git lfs pull" to get the real file)'],
  [
    "html",
    /^\s*<(!doctype html|html|head|body)/i,
    "an HTML page (a download probably saved the page instead of the file)",
  ],
  [
    "mlir",
    /^\s*(\/\/.*\n\s*)*(module\b|func\.func\b|util\.\w+|vm\.module\b|#\w+ = )/,
    'MLIR text (compile it with "rt compile")',
  ],
  ["mlir", /^ML\xefR/, 'MLIR bytecode (compile it with "rt compile")'],
  // A protobuf message whose first field is a small number, the IR version, and whose next is one that a model has.
  [
    "onnx",
    // eslint-disable-next-line no-control-regex
    /^[\b][^\x80-\xff][\x12\x1a"(2:B]/,
    'an ONNX model (compile it with "rt compile", or pass load() what compile() of @rt/compiler-bridge gives)',
  ],
  ["npy", /^\x93NUMPY/, "a .npy file"],
  ["irpa", /^IRPA/, "an .irpa parameter archive"],
  ["gguf", /^GGUF/, "a .gguf parameter file"],
  ["safetensors", /^[^]{8}\{\s*"/, "a .safetensors file"],
  ["elf", /^\x7fELF/, "an ELF program or library"],
  ["zip", /^PK/, "a zip file"],
  ["json", /^\s*[{[]\s*["{[\d]/, "JSON text"],
];

/** What a file is, from its first bytes. */
export function sniff(bytes: Uint8Array): Content {
  if (bytes.length === 0) return { kind: "empty", description: "an empty file" };
  const head = Buffer.from(bytes.subarray(0, 4096));
  const text = head.toString("latin1").replace(/^\xef\xbb\xbf/, "");
  const [kind = "unknown", , description] = KINDS.find(([, pattern]) => pattern.test(text)) ?? [];
  return { kind, description: description ?? `data that starts with 0x${head.toString("hex", 0, 8)}` };
}

export function describeContent(bytes: Uint8Array): string {
  return sniff(bytes).description;
}
