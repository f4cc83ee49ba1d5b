import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { RtError, statusCodeOf, toRtError } from "./errors.ts";
import { type Manifest, readManifest } from "./manifest.ts";

const PLATFORMS = ["linux-x64", "linux-arm64"];
const PLATFORM = `${process.platform}-${process.arch}`;

/** Makes the errors that native code throws. Each addon gets it from the base addon's table. */
export function nativeError(code: number, message: string): RtError {
  return new RtError(statusCodeOf(code), message);
}

function open<Exports>(path: string): Exports {
  const module = { exports: {} };
  process.dlopen(module, path);
  return module.exports as Exports;
}

function findPrebuilt(packageFolder: string, owner: Manifest): string {
  const name = `${owner.name}-${PLATFORM}`;
  try {
    return dirname(createRequire(join(packageFolder, "package.json")).resolve(`${name}/package.json`));
  } catch (cause) {
    const remedy = 'install with optional dependencies and glibc, or in a clone of rt run "pnpm build"';
    throw new RtError("NOT_FOUND", `${owner.name} has no native code: ${name} is not installed; ${remedy}`, { cause });
  }
}

/** A bundler has moved the code away from its package, so the folder is the application's, or no package's. */
function checkNotBundled(packageFolder: string, file: string): void {
  const isPackage = existsSync(join(packageFolder, "package.json"));
  if (!file.startsWith("rt_") || (isPackage && readManifest(packageFolder).name?.startsWith("@rt/"))) return;
  const remedy =
    'keep "@rt/*" external, as --external:@rt/* does in esbuild, and install those packages beside the bundle';
  throw new RtError("FAILED_PRECONDITION", `rt has native code, so it cannot be bundled; ${remedy}`);
}

function openPrebuilt<Exports>(packageFolder: string, file: string): Exports {
  checkNotBundled(packageFolder, file);
  const owner = readManifest(packageFolder);
  const folder = findPrebuilt(packageFolder, owner);
  const { name, version, oldestLibraries } = readManifest(folder);
  if (version !== owner.version) {
    throw new RtError(
      "INCOMPATIBLE",
      `${owner.name} ${owner.version} needs ${name} ${owner.version}, but found ${version}`,
    );
  }
  try {
    return open(join(folder, file));
  } catch (cause) {
    const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
    const needs = `glibc ${oldestLibraries?.glibc} and libstdc++ with GLIBCXX_${oldestLibraries?.glibcxx}`;
    const has = header.glibcVersionRuntime ? `glibc ${header.glibcVersionRuntime}` : "no glibc";
    const message = `${name} did not load: ${toRtError(cause).message}. It needs ${needs}, and this machine has ${has}`;
    throw new RtError("INCOMPATIBLE", `${message}; on an older system, build rt from source`, { cause });
  }
}

/**
 * Loads `name`.node for the package in `packageFolder`: its own build, or else that of the package named after it and
 * the platform. RT_NATIVE_VARIANT picks a build for tests, such as asan.
 */
export function loadAddon<Exports>(packageFolder: string, name: string): Exports {
  if (!PLATFORMS.includes(PLATFORM)) {
    const remedy = "use a Linux container or WSL";
    throw new RtError("UNIMPLEMENTED", `rt runs on ${PLATFORMS.join(" and ")}, but this is ${PLATFORM}; ${remedy}`);
  }
  const variant = process.env.RT_NATIVE_VARIANT;
  const built = join(packageFolder, variant ? `build-${variant}` : "build", "Release", `${name}.node`);
  if (existsSync(built)) return open(built);
  if (variant) throw new RtError("NOT_FOUND", `RT_NATIVE_VARIANT asks for ${built}, which has not been built`);
  return openPrebuilt(packageFolder, `${name}.node`);
}
