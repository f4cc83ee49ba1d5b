const KINDS: readonly (readonly [RegExp, string])[] = [
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer (run "git lfs pull" to get the real file)'],
  [/^\s*<(!doctype html|html|head|body)/i, "an HTML page (a download probably saved the page instead of the file)"],
  [
    /^\s*(\/\/.*\n\s*)*(module\b|func\.func\b|util\.\w+|vm\.module\b|#\w+ = )/,
    'MLIR text (compile it with "rt compile")',
  ],
  [/^ML\xefR/, 'MLIR bytecode (compile it with "rt compile")'],
  // A protobuf message whose first field is a small number, the IR version, and whose next is one that a model has.
  [
    // eslint-disable-next-line no-control-regex
    /^[\b][^\x80-\xff][\x12\x1a"(2:B]/,
    'an ONNX model (compile it with "rt compile", or pass load() what compile() of @rt/compiler-bridge gives)',
  ],
  [/^\x93NUMPY/, "a .npy file"],
  [/^IRPA/, "an .irpa parameter archive"],
  [/^GGUF/, "a .gguf parameter file"],
  [/^[^]{8}\{\s*"/, "a .safetensors file"],
  [/^\x7fELF/, "an ELF program or library"],
  [/^PK/, "a zip file"],
  [/^\s*[{[]\s*["{[\d]/, "JSON text"],
];

/** What a file is, from its first bytes, for the message when it is not what was expected. */
export function describeContent(bytes: Uint8Array): string {
  if (bytes.length === 0) return "an empty file";
  const head = Buffer.from(bytes.subarray(0, 4096));
  const text = head.toString("latin1").replace(/^\xef\xbb\xbf/, "");
  return KINDS.find(([pattern]) => pattern.test(text))?.[1] ?? `data that starts with 0x${head.toString("hex", 0, 8)}`;
}
