import { join, resolve } from "node:path";
import { type DeviceOptions, launchedRank, type OptionSpecs, type OptionValues, readOptions } from "@rt/hal/driver";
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

/** Without the vendor's prefix. */
const OPTIONS = {
  dylib_path: { type: "strings", help: "A folder that holds the vendor's library, or file:PATH." },
  collectives_path: { type: "strings", help: "The same, for its collectives library." },
  use_streams: { type: "boolean", help: "Launches every command on a stream, and replays no graphs." },
  launch_blocking: { type: "boolean", help: "Waits after each command, so that a fault names its kernel." },
  default_index: { type: "integer", help: "The device that a URI with no index opens." },
  default_index_from_mpi: { type: "boolean", help: "Takes that index from the MPI rank, where there is one." },
} as const;

export function optionsOf(vendor: Vendor): OptionSpecs {
  return Object.fromEntries(Object.entries(OPTIONS).map(([name, spec]) => [`${vendor.name}_${name}`, spec]));
}

/** Each place is a folder, `file:` and a path, or the path of a `.so` file. Only those are then tried. */
function libraryRequest(name: string, facts: LibraryFacts, places: readonly string[] = []): LibraryRequest {
  const namesIn = (folder: string): string[] => facts.names.map((file) => join(resolve(folder), file));
  if (places.length === 0) {
    const advice = `install ${facts.source}, or name the library's folder in the option ${name}`;
    const chosen = [facts.chosenFolder?.() ?? []].flat().flatMap(namesIn);
    return [facts.title, advice, ...new Set([...chosen, ...facts.names, ...facts.folders().flatMap(namesIn)])];
  }
  const candidates = places.flatMap((place) => {
    if (place.startsWith("file:")) return resolve(place.slice("file:".length));
    return /\.so(\.\d+)*$/.test(place) ? resolve(place) : namesIn(place);
  });
  return [facts.title, `the option ${name} chose these`, ...candidates];
}

export function readGpuOptions(vendor: Vendor, given: DeviceOptions): GpuOptions {
  const prefix = `${vendor.name}_`;
  const values = Object.entries(readOptions(optionsOf(vendor), given));
  const options: OptionValues<typeof OPTIONS> = Object.fromEntries(
    values.map(([name, value]) => [name.slice(prefix.length), value]),
  );
  const rank = (options.default_index_from_mpi ?? true) ? launchedRank() : undefined;
  return {
    library: libraryRequest(`${prefix}dylib_path`, vendor.library, options.dylib_path),
    collectivesLibrary: libraryRequest(
      `${prefix}collectives_path`,
      vendor.collectivesLibrary,
      options.collectives_path,
    ),
    usesGraphs: !(options.use_streams ?? !vendor.prefersGraphs),
    isBlocking: options.launch_blocking ?? false,
    // A launcher may show each rank only its own device.
    defaultIndex: (deviceCount) => options.default_index ?? (rank ?? 0) % deviceCount,
  };
}
