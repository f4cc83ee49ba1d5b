import { isUint8Array } from "node:util/types";
import { RtError } from "@rt/base";
import { checkRange, Handle, invalidArgument } from "@rt/base/internal";
import type { ParameterDescription, ParameterFormat } from "@rt/formats";
import { isRecord, LIMITS, toPath } from "@rt/formats/internal";
import { describeParameter, NO_SCOPE, type Parameter, ParameterSet } from "./parameter-set.ts";

/** One or more paths or file URLs. */
export type ParameterFiles = string | URL | readonly (string | URL)[];

/** Files with no scope, or files by scope, where "" is no scope. */
export type ParameterSources = ParameterFiles | Readonly<Record<string, ParameterFiles>>;

export interface ParametersOptions {
  /** Lets a program's writes to parameters change the files. Without it they fail with PERMISSION_DENIED. */
  readonly writable?: boolean;
}

export interface ParameterInfo extends ParameterDescription {
  readonly scope: string;
  readonly path: string;
  readonly format: ParameterFormat;
  /** Where its data starts in the file. A splat has none. */
  readonly offset?: number;
}

export interface ReadParameterOptions {
  /** Needed where several scopes were given. */
  readonly scope?: string;
  /** A range of the parameter's bytes; by default, all. */
  readonly offset?: number;
  readonly length?: number;
}

function pathsByScope(sources: ParameterSources): [scope: string, path: string][] {
  const isByScope = isRecord(sources) && !(sources instanceof URL);
  if (isByScope && Object.prototype.toString.call(sources) !== "[object Object]") {
    throw invalidArgument("parameters", "paths, or a plain object of paths by scope", sources);
  }
  const scopes: [string, unknown][] = isByScope ? Object.entries(sources) : [[NO_SCOPE, sources]];
  return scopes.flatMap(([scope, files]) =>
    Array.from(Array.isArray(files) ? files : [files], (file): [string, string] => [scope, toPath(file)]),
  );
}

function toInfo({ scope, file, entry }: Parameter): ParameterInfo {
  const { offset, splat, shape, metadata, ...rest } = entry;
  return {
    scope,
    ...rest,
    ...(shape && { shape: [...shape] }),
    ...(splat ? { splat: new Uint8Array(splat) } : { offset }),
    ...(metadata && { metadata: new Uint8Array(metadata) }),
    path: file.path,
    format: file.index.format,
  };
}

/** Open parameter files, by scope. Opening reads only their indexes. Any number of models may share them. */
export class Parameters extends Handle<ParameterSet> {
  /** Takes .irpa, .safetensors and .gguf files, and the index.json of a sharded set, whatever their names. */
  static open(sources: ParameterSources, options: ParametersOptions = {}): Parameters {
    const paths = pathsByScope(sources);
    const writable = options?.writable ?? false;
    if (typeof writable !== "boolean") throw invalidArgument("writable", "true or false", writable);
    const set = new ParameterSet();
    try {
      for (const [scope, path] of paths) set.add(scope, path, writable);
      return new Parameters(set.retain());
    } finally {
      set.release();
    }
  }

  /** Another reference to the same open files, with a `dispose()` of its own. */
  clone(): Parameters {
    return new Parameters(this.target.retain());
  }

  /** Every parameter, in the order of the files. Of several with one name and scope, only the first counts. */
  list(): ParameterInfo[] {
    return [...this.target.scopes.values()].flatMap((scope) => Array.from(scope.parameters.values(), toInfo));
  }

  /** A copy of a parameter's bytes. */
  read(name: string, options: ReadParameterOptions = {}): Uint8Array {
    const { file, entry, offset, length } = this.#locate(name, options);
    if (length <= LIMITS.arrayBytes) return file.read(entry, offset, length);
    throw new RtError("OUT_OF_RANGE", `${length} bytes do not fit in one array; read them by offset and length`);
  }

  /** Fills `target` with a parameter's bytes. */
  readInto(name: string, target: Uint8Array, options: Omit<ReadParameterOptions, "length"> = {}): void {
    if (!isUint8Array(target)) throw invalidArgument("target", "a Uint8Array", target);
    const { file, entry, offset } = this.#locate(name, { ...options, length: target.length });
    file.readInto(entry, offset, target);
  }

  #locate(
    name: string,
    options: ReadParameterOptions,
  ): Pick<ReturnType<ParameterSet["find"]>, "file" | "entry"> & Record<"offset" | "length", number> {
    const set = this.target;
    const { scope = set.scopes.size === 1 ? [...set.scopes.keys()][0] : NO_SCOPE, offset = 0 } = options ?? {};
    if (typeof name !== "string") throw invalidArgument("name", "a string", name);
    if (typeof scope !== "string") throw invalidArgument("scope", "a string", scope);
    const { file, entry } = set.find(scope, name);
    const length = options?.length ?? Math.max(0, entry.byteLength - Number(offset));
    checkRange(describeParameter(name, scope), offset, length, entry.byteLength);
    return { file, entry, offset, length };
  }
}
