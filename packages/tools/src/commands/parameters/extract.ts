import { RtError } from "@rt/base";
import { encodeNpy, type ParameterInfo, type Parameters } from "@rt/io";
import { saveFile } from "../../files.ts";
import { INPUT_FLAGS, parseAction, splitAssignment, usageError, withInputs } from "./action.ts";

const FORM = "--extract=[SCOPE::]NAME=FILE";
const USAGE = `rt parameters extract [SCOPE=]FILE... ${FORM}...`;
const FLAGS = {
  ...INPUT_FLAGS,
  extract: {
    type: "strings",
    help: "[SCOPE::]NAME=FILE. A FILE that ends in .npy gets an array, any other raw bytes.",
  },
} as const;
const PIECE_BYTES = 1 << 23;

/** Names such as `onnx::MatMul_1` hold the separator too, so a whole name goes first. */
function findParameter(parameters: Parameters, all: readonly ParameterInfo[], key: string): ParameterInfo {
  const named = all.filter(({ name }) => name === key);
  if (named.length > 1) throw usageError(`several scopes have "${key}"; ask for one, as in ${named[1].scope}::${key}`);
  const found = named.at(0) ?? all.find(({ scope, name }) => `${scope}::${name}` === key);
  if (found) return found;
  const scope = all.find((info) => key.startsWith(`${info.scope}::`))?.scope;
  // The library's own error lists the files and the nearest names.
  parameters.read(scope === undefined ? key : key.slice(scope.length + 2), { scope: scope ?? all.at(0)?.scope });
  throw new RtError("NOT_FOUND", `there is no parameter "${key}"`);
}

function* readPieces(parameters: Parameters, { name, scope, byteLength }: ParameterInfo): Iterable<Uint8Array> {
  for (let offset = 0; offset < byteLength; offset += PIECE_BYTES) {
    yield parameters.read(name, { scope, offset, length: Math.min(PIECE_BYTES, byteLength - offset) });
  }
}

function toNpy(parameters: Parameters, { name, scope, dtype, shape }: ParameterInfo): Uint8Array {
  const bytes = parameters.read(name, { scope });
  const hasElements = dtype !== undefined && shape !== undefined && /^[a-z*]/.test(dtype);
  return encodeNpy(hasElements ? { dtype, shape, bytes } : { dtype: "ui8", shape: [bytes.length], bytes });
}

export function extract(args: readonly string[]): void {
  const flags = parseAction(args, USAGE, FLAGS);
  if (!flags) return;
  if (flags.values.extract.length === 0) throw usageError(`expected ${FORM}, the parameter to save`);
  withInputs(flags, (parameters) => {
    const all = parameters.list();
    const wanted = flags.values.extract
      .map((text) => splitAssignment(text, FORM))
      .map(([key, path]) => ({ info: findParameter(parameters, all, key), path }));
    for (const { info, path } of wanted) {
      saveFile(path, /\.npy$/i.test(path) ? [toNpy(parameters, info)] : readPieces(parameters, info));
    }
  });
}
