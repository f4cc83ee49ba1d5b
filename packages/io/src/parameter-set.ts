import { RtError } from "@rt/base";
import { formatCommand, nearestNames, Shared } from "@rt/base/internal";
import { type FileEntry, quote } from "@rt/formats/internal";
import { openFiles, type ParameterFile } from "./parameter-file.ts";

/** The scope of files for which the user named none. */
export const NO_SCOPE = "";

const MAX_FILES_NAMED = 20;
const MAX_NAMES_COMPARED = 200;

export interface Parameter {
  readonly scope: string;
  readonly file: ParameterFile;
  readonly entry: FileEntry;
}

export interface Scope {
  readonly name: string;
  readonly files: ParameterFile[];
  readonly parameters: Map<string, Parameter>;
}

export function describeParameter(name: string, scope: string): string {
  return `the parameter ${quote(name)} ${scope === NO_SCOPE ? "with no scope" : `of scope ${quote(scope)}`}`;
}

function listFiles(files: readonly ParameterFile[]): string {
  const named = files.slice(0, MAX_FILES_NAMED).map((file) => file.path);
  const rest = files.length - named.length;
  return named.join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

/** Edit distances to every name of a large model would take seconds, so shared starts and ends pick the candidates. */
function likelyNames(wanted: string, names: Iterable<string>): string[] {
  const ranked = Array.from(names, (name) => {
    const shorter = Math.min(name.length, wanted.length);
    let start = 0;
    let end = 0;
    while (start < shorter && name[start] === wanted[start]) start++;
    while (start + end < shorter && name.at(-1 - end) === wanted.at(-1 - end)) end++;
    return { name, unshared: Math.max(name.length, wanted.length) - start - end };
  });
  ranked.sort((a, b) => a.unshared - b.unshared);
  return ranked.slice(0, MAX_NAMES_COMPARED).map(({ name }) => name);
}

/** Open files by scope, and their parameters by name. Where several have one name, the first counts. */
export class ParameterSet extends Shared {
  readonly scopes: Map<string, Scope> = new Map();
  /** Settles when the last write that was begun has ended. */
  lastWrite: Promise<unknown> = Promise.resolve();

  add(scopeName: string, path: string, writable: boolean): void {
    const scope: Scope = this.scopes.get(scopeName) ?? { name: scopeName, files: [], parameters: new Map() };
    this.scopes.set(scopeName, scope);
    const addEntries = (file: ParameterFile, entries: readonly FileEntry[]): void => {
      for (const entry of entries) {
        if (!scope.parameters.has(entry.name)) scope.parameters.set(entry.name, { scope: scopeName, file, entry });
      }
    };
    const files = openFiles(path, writable, (file, listed) => {
      scope.files.push(file);
      addEntries(file, listed);
    });
    for (const file of files) addEntries(file, file.index.entries);
  }

  /** Files that were given no scope serve each scope that has no files of its own. */
  find(scopeName: string, name: string): Parameter {
    const scope = this.scopes.get(scopeName) ?? this.scopes.get(NO_SCOPE);
    const found = scope?.parameters.get(name);
    if (found) return found;
    const reason = scope ? this.explainMissingName(scope, name) : this.explainMissingScope(scopeName);
    throw new RtError("NOT_FOUND", `${describeParameter(name, scopeName)} is missing: ${reason}`);
  }

  private explainMissingName(scope: Scope, name: string): string {
    const searched = `it is not among the ${scope.parameters.size} in ${listFiles(scope.files)}`;
    const other = [...this.scopes.values()].find(({ parameters }) => parameters.has(name))?.parameters.get(name);
    if (other) return `${searched}; ${other.file.path} has ${describeParameter(name, other.scope)}`;
    const likely = likelyNames(name, scope.parameters.keys());
    const near = nearestNames(name, likely);
    const shown = near.length > 0 ? near : likely.slice(0, 3);
    return shown.length > 0 ? `${searched}; the nearest names are ${shown.map(quote).join(", ")}` : searched;
  }

  private explainMissingScope(scopeName: string): string {
    const given = [...this.scopes.values()].map(({ name, files }) => `${quote(name)} (${listFiles(files)})`);
    const state = given.length > 0 ? `files were given only for ${given.join(", ")}` : "no parameter file was given";
    const [flag, option] =
      scopeName === NO_SCOPE ? ["FILE", '"FILE"'] : [`${scopeName}=FILE`, `{ ${quote(scopeName)}: ["FILE"] }`];
    return `${state}; pass ${formatCommand([`--parameters=${flag}`])}, or the option parameters: ${option}`;
  }

  protected override destroy(): void {
    for (const { files } of this.scopes.values()) for (const file of files) file.release();
  }
}
