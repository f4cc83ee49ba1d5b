// Binds the imports of a module to the modules before it.
import { RtError } from "@rt/base";
import { describe, invalidArgument, nearestNames } from "@rt/base/internal";
import type { Definition, Dependency, ImportDefinition } from "./format/definition.ts";
import { describeSignature, parseSignature, type Signature } from "./format/signature.ts";
import type { HostFunction, HostModule } from "./host-module.ts";
import type { Callee, Instance } from "./instance.ts";

/** A module of either kind, as those after it see it. */
export interface Provider {
  readonly name: string;
  readonly version: number;
  functionNames(): string[];
  /** All its functions of that name. */
  find(name: string): Callee[];
}

const ADVICE_FOR_NEWER = "upgrade whatever provides it, or compile the module with an older release of the compiler";

export function bytecodeProvider({ program, exports }: Instance): Provider {
  return {
    name: program.definition.name,
    version: program.definition.version,
    functionNames: () => [...exports.keys()],
    find: (name) => [exports.get(name) ?? []].flat(),
  };
}

export function checkHostModule(value: unknown, what: string): HostModule {
  const { name, version, functions, createState } = Object(value) as Partial<HostModule>;
  if (typeof name !== "string" || !Array.isArray(functions) || typeof createState !== "function") {
    throw invalidArgument(what, "a Module, or a HostModule with a name, functions and createState()", value);
  }
  if (!Number.isInteger(version)) throw invalidArgument(`the version of ${name}`, "a whole number", version);
  for (const entry of functions as Partial<HostFunction<unknown>>[]) {
    if (typeof entry?.name === "string" && typeof entry.signature === "string" && typeof entry.call === "function")
      continue;
    throw invalidArgument(`a function of ${name}`, "an object with a name, a signature and call()", entry);
  }
  return value as HostModule;
}

export function hostProvider(module: HostModule, state: unknown): Provider {
  const bind = ({ name, signature: text, call, suspends }: HostFunction<unknown>): Callee => {
    const signature = parseSignature(text);
    if (!signature)
      throw invalidArgument(`the signature of ${module.name}.${name}`, 'one such as "rI_r" or "v_v"', text);
    return { call, state, signature, canPause: suspends === true, writesGlobals: false };
  };
  return {
    name: module.name,
    version: module.version,
    functionNames: () => module.functions.map(({ name }) => name),
    find: (wanted) => module.functions.filter(({ name }) => name === wanted).map(bind),
  };
}

function missingModule(user: string, name: string, providers: readonly Provider[]): RtError {
  const present = [...new Set(providers.map((provider) => provider.name))].join(", ") || "none";
  const problem = `module "${user}" needs the module ${describe(name)}, but the modules before it are: ${present}`;
  return new RtError("NOT_FOUND", `${problem}; put one of that name before it`);
}

function checkDependency(user: string, dependency: Dependency, providers: readonly Provider[]): void {
  const { name, minimumVersion, optional } = dependency;
  if (optional) return;
  const versions = providers.filter((provider) => provider.name === name).map(({ version }) => version);
  if (versions.length === 0) throw missingModule(user, name, providers);
  const newest = Math.max(...versions);
  if (newest >= minimumVersion) return;
  const problem = `module "${user}" needs version ${minimumVersion} of the module "${name}", but this one is version ${newest}`;
  throw new RtError("INCOMPATIBLE", `${problem}; ${ADVICE_FOR_NEWER}`);
}

function bindImport(user: string, source: ImportDefinition, providers: readonly Provider[]): Callee | undefined {
  const dot = source.name.indexOf(".");
  const [moduleName, name] = [source.name.slice(0, Math.max(dot, 0)), source.name.slice(dot + 1)];
  const candidates = providers.filter((provider) => provider.name === moduleName).reverse();
  const namesakes = candidates.flatMap((provider) => provider.find(name));
  const callee = namesakes.find(({ signature }) => signature.text === source.signature.text);
  if (callee || source.optional) return callee;

  if (candidates.length === 0)
    throw missingModule(user, moduleName, providers).withContext(`it imports ${source.name}`);
  const spell = (signature: Signature): string => `${describeSignature(signature)} ("${signature.text}")`;
  const needs = `module "${user}" imports ${source.name}${spell(source.signature)}`;
  if (namesakes.length > 0) {
    const has = namesakes.map(({ signature }) => spell(signature)).join(" and ");
    throw new RtError("INCOMPATIBLE", `${needs}, but the module "${moduleName}" has it as ${has}; ${ADVICE_FOR_NEWER}`);
  }
  const nearest = nearestNames(name, new Set(candidates.flatMap((provider) => provider.functionNames())));
  const hint = nearest.length > 0 ? ` (the nearest it has: ${nearest.join(", ")})` : "";
  const has = `version ${candidates[0].version} of the module "${moduleName}" has no such function${hint}`;
  throw new RtError("NOT_FOUND", `${needs}, but ${has}; ${ADVICE_FOR_NEWER}`);
}

/** By name and signature. Of several modules with one name, the last that has the function serves. */
export function bindImports(definition: Definition, providers: readonly Provider[]): (Callee | undefined)[] {
  for (const dependency of definition.dependencies) checkDependency(definition.name, dependency, providers);
  return definition.imports.map((source) => bindImport(definition.name, source, providers));
}
