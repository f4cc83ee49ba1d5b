// Which drivers there are. A package offers some by listing their names as `rt.drivers` in its package.json, and
// exporting each under its name. They are looked for, and loaded, only when something needs more than the CPU's.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { RtError } from "@rt/base";
import { invalidArgument, nearestNames } from "@rt/base/internal";
import { localSync, localTask } from "@rt/driver-cpu";
import type { Driver } from "@rt/hal";

const require = createRequire(import.meta.filename);

function checkDriver(what: string, driver: Driver | undefined): Driver {
  if (typeof driver?.name === "string" && typeof driver.open === "function") return driver;
  throw invalidArgument(what, "a Driver", driver);
}

function loadDriver(specifier: string, name: string): Driver {
  return checkDriver(`the export "${name}" of ${specifier}`, require(specifier)[name]);
}

/** rt's GPU drivers are listed even where they are not installed, so that an error can say what to install. */
function gpuDriver(name: string): Driver {
  const specifier = `@rt/driver-${name}`;
  try {
    require.resolve(specifier);
  } catch (cause) {
    throw new RtError("UNAVAILABLE", `${name} devices need the package ${specifier}; install it`, { cause });
  }
  return loadDriver(specifier, name);
}

const loaders = new Map<string, () => Driver>([
  ["local-sync", () => localSync],
  ["local-task", () => localTask],
  ["cuda", () => gpuDriver("cuda")],
  ["hip", () => gpuDriver("hip")],
]);
let hasSearched = false;

function packagesIn(folder: string): string[] {
  const names = existsSync(folder) ? readdirSync(folder).sort() : [];
  return names.flatMap((name) => (name.startsWith("@") ? packagesIn(join(folder, name)) : join(folder, name)));
}

function offeredNames(packageFolder: string): string[] {
  try {
    return JSON.parse(readFileSync(join(packageFolder, "package.json"), "utf8")).rt?.drivers?.map(String) ?? [];
  } catch {
    // A node_modules folder also holds things that are no package.
    return [];
  }
}

/** How to load each driver, by its name. Of two packages that offer one name, that nearer to this one wins. */
export function driverLoaders(): ReadonlyMap<string, () => Driver> {
  if (hasSearched) return loaders;
  hasSearched = true;
  for (const folder of require.resolve.paths("a-package") ?? []) {
    for (const packageFolder of packagesIn(folder)) {
      const specifier = packageFolder.slice(folder.length + 1);
      for (const name of offeredNames(packageFolder)) {
        if (!loaders.has(name)) loaders.set(name, () => loadDriver(specifier, name));
      }
    }
  }
  return loaders;
}

/** Lets URIs name a driver that is in no installed package, or in one that rt does not find. */
export function registerDriver(driver: Driver): void {
  const { name } = checkDriver("driver", driver);
  if (loaders.has(name) && listDrivers().find((each) => each.name === name) !== driver) {
    throw new RtError("ALREADY_EXISTS", `another driver is named "${name}"`);
  }
  loaders.set(name, () => driver);
}

/** The drivers that load. `listDevices` also names those that do not, and says why. */
export function listDrivers(): Driver[] {
  return [...driverLoaders().values()].flatMap((load) => {
    try {
      return load();
    } catch {
      return [];
    }
  });
}

export function driverNamed(name: string): Driver {
  const load = loaders.get(name) ?? driverLoaders().get(name);
  if (load) return load();
  const [nearest] = nearestNames(name, loaders.keys());
  const hint = nearest ? ` (did you mean "${nearest}"?)` : "";
  throw new RtError(
    "NOT_FOUND",
    `no driver is named "${name}"${hint}; the drivers are ${[...loaders.keys()].join(", ")}`,
  );
}
