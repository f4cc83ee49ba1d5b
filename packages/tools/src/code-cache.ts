// Half of a short run goes to compiling rt's own JavaScript. This keeps V8's bytecode for it between runs.
// It loads before the rest of rt, so it imports none of it.
import { existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import Module, { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { Script } from "node:vm";

/** V8 tells sources apart only by their length, so an entry holds the source that its code is for. */
type Entry = readonly [source: Buffer, code: Buffer];

interface CommonJsModule {
  exports: unknown;
  _compile(source: string, filename: string): unknown;
}

const packages = new Map<string, unknown>();
const kept = new Map<string, Entry>();
const compiled = new Map<string, { readonly source: string; readonly script: Script }>();

function cacheFolder(): string | undefined {
  const { RT_CACHE_DIR, XDG_CACHE_HOME, HOME } = process.env;
  const userFolder = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  const folder = RT_CACHE_DIR || (userFolder && join(userFolder, "rt"));
  return folder ? resolve(folder, "start-up") : undefined;
}

/** One file for each installation of rt and version of Node. */
function cacheFile(folder: string): string {
  const installation = Buffer.from(import.meta.dirname).reduce((hash, byte) => (hash * 31 + byte) >>> 0, 0);
  return join(folder, `${installation.toString(16)}-${process.version}-${process.arch}`);
}

/** The file is a line of JSON with each entry's name and lengths, and then their bytes. */
function readEntries(path: string): void {
  const bytes = readFileSync(path);
  let position = bytes.indexOf("\n") + 1;
  const index = JSON.parse(bytes.toString("utf8", 0, position)) as [string, number, number][];
  const take = (length: number): Buffer => bytes.subarray(position, (position += length));
  const entries = index.map(([filename, ...lengths]) => [filename, [take(lengths[0]), take(lengths[1])]] as const);
  if (position === bytes.length) for (const [filename, entry] of entries) kept.set(filename, entry);
}

/** Each entry of an rt package is a bundle of the same name. Going straight to it spares loading Node's resolver of exports. */
function findBundle(specifier: string, require: NodeJS.Require): string {
  const [scope, name, entry = "index"] = specifier.split("/");
  const folder = require.resolve
    .paths(specifier)
    ?.map((path) => `${path}/${scope}/${name}`)
    .find(existsSync);
  const bundle = `${folder}/dist/${entry}.cjs`;
  return folder && existsSync(bundle) ? realpathSync.native(bundle) : specifier;
}

/** Node looks a package up anew from each folder. rt's own exist once in a process, so the first answer serves all. */
function requireFrom(filename: string): NodeJS.Require {
  const require = createRequire(filename);
  function load(specifier: string): unknown {
    if (!specifier.startsWith("@rt/")) return require(specifier);
    if (!packages.has(specifier)) packages.set(specifier, require(findBundle(specifier, require)));
    return packages.get(specifier);
  }
  return Object.assign(load, require);
}

function runWithCache(module: CommonJsModule, source: string, filename: string): unknown {
  const entry = kept.get(filename);
  const cachedData = entry?.[0].equals(Buffer.from(source)) ? entry[1] : undefined;
  const wrapped = `(function (exports, require, module, __filename, __dirname) {${source}\n})`;
  const script = new Script(wrapped, { filename, cachedData });
  if (!cachedData || script.cachedDataRejected) compiled.set(filename, { source, script });
  const body = script.runInThisContext() as (...args: unknown[]) => unknown;
  return body.call(module.exports, module.exports, requireFrom(filename), module, filename, dirname(filename));
}

/** From now on, bundles are loaded through the cache. NODE_DISABLE_COMPILE_CACHE=1 turns it off. */
export function useCodeCache(): void {
  const folder = cacheFolder();
  if (!folder || process.env.NODE_DISABLE_COMPILE_CACHE) return;
  // From version 22, Node does this itself.
  const { enableCompileCache } = Module as { enableCompileCache?: (folder: string) => unknown };
  if (enableCompileCache) return void enableCompileCache(folder);
  try {
    readEntries(cacheFile(folder));
  } catch {
    // A missing or damaged cache is made again.
  }
  const prototype = Module.prototype as unknown as CommonJsModule;
  const original = prototype._compile;
  prototype._compile = function (source, filename) {
    // A script made here cannot load ES modules.
    const isFit = /\/dist\/[^/]+\.cjs$/.test(filename) && !/\bimport\(["'\w]|^#!/.test(source);
    return isFit ? runWithCache(this, source, filename) : original.call(this, source, filename);
  };
}

/** Call it after the work, as V8 has code only for the functions that have run. */
export function saveCodeCache(writeWhole: (path: string, write: (descriptor: number) => void) => void): void {
  const folder = cacheFolder();
  if (!folder || compiled.size === 0) return;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeWhole(cacheFile(folder), (descriptor) => {
      for (const [filename, { source, script }] of compiled)
        kept.set(filename, [Buffer.from(source), script.createCachedData()]);
      const index = [...kept].map(([filename, [source, code]]) => [filename, source.length, code.length]);
      writeFileSync(
        descriptor,
        Buffer.concat([Buffer.from(`${JSON.stringify(index)}\n`), ...[...kept.values()].flat()]),
      );
    });
  } catch {
    // Where nothing can be written, start-up is only slower.
  }
}
