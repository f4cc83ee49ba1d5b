import { join, resolve } from "node:path";
import { invalidArgument } from "@rt/base/internal";
import { type DeviceOptions, launchedRank } from "@rt/hal/internal";
import type { LibraryRequest } from "./addon.ts";
import type { LibraryFacts, Vendor } from "./vendor.ts";

export interface GpuOptions {
  readonly library: LibraryRequest;
  readonly collectivesLibrary: LibraryRequest;
  readonly usesGraphs: boolean;
  readonly isBlocking: boolean;
  /** The device of a URI that names none. */
  defaultIndex(deviceCount: number): number;
}

function readSwitch(options: DeviceOptions, name: string, fallback: boolean): boolean {
  const value = options[name] ?? fallback;
  if (value === true || value === "true" || value === 1 || value === "1") return true;
  if (value === false || value === "false" || value === 0 || value === "0") return false;
  throw invalidArgument(name, "true or false", value);
}

function readIndex(options: DeviceOptions, name: string): number | undefined {
  const value = options[name];
  if (value === undefined) return undefined;
  if (typeof value !== "boolean" && /^\d+$/.test(String(value))) return Number(value);
  throw invalidArgument(name, "a whole number from 0", value);
}

/** Each line of the option is a folder, `file:` and a path, or the path of a `.so` file. Only those are then tried. */
function readLibrary(options: DeviceOptions, name: string, facts: LibraryFacts): LibraryRequest {
  const value = options[name] ?? "";
  if (typeof value !== "string" || value.includes("\0")) throw invalidArgument(name, "a path", value);
  const namesIn = (folder: string): string[] => facts.names.map((file) => join(resolve(folder), file));
  const places = value.split("\n").filter(Boolean);
  if (places.length === 0) {
    const advice = `install ${facts.source}, or name the library's folder in the option ${name}`;
    return [facts.title, advice, ...facts.names, ...new Set(facts.folders().flatMap(namesIn))];
  }
  const candidates = places.flatMap((place) => {
    if (place.startsWith("file:")) return resolve(place.slice("file:".length));
    return /\.so(\.\d+)*$/.test(place) ? resolve(place) : namesIn(place);
  });
  return [facts.title, `the option ${name} chose these`, ...candidates];
}

export function readOptions(vendor: Vendor, options: DeviceOptions): GpuOptions {
  const index = readIndex(options, `${vendor.name}_default_index`);
  const rank = readSwitch(options, `${vendor.name}_default_index_from_mpi`, true) ? launchedRank() : undefined;
  return {
    library: readLibrary(options, `${vendor.name}_dylib_path`, vendor.library),
    collectivesLibrary: readLibrary(options, `${vendor.name}_collectives_path`, vendor.collectivesLibrary),
    usesGraphs: !readSwitch(options, `${vendor.name}_use_streams`, false),
    isBlocking: readSwitch(options, `${vendor.name}_launch_blocking`, false),
    // A launcher may show each rank only its own device.
    defaultIndex: (deviceCount) => index ?? (rank ?? 0) % deviceCount,
  };
}
