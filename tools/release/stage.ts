// Lays the built packages out as they are published: each one, and one with its addons for this platform.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Manifest, type Package, PACKAGES, ROOT } from "./workspace.ts";

const ARCHITECTURES = ["x64", "arm64"];

interface Build {
  readonly architecture: string;
  /** The folder of its addons. */
  readonly built: string;
  readonly toolPrefix: string;
}

function pinned(ranges: Record<string, string> | undefined): Record<string, string> | undefined {
  const versionOf = (name: string): string | undefined =>
    PACKAGES.find((each) => each.manifest.name === name)?.manifest.version;
  const entries = Object.entries(ranges ?? {});
  if (entries.length === 0) return undefined;
  // `workspace:*` is the exact version, for packages that use each other's internals.
  return Object.fromEntries(
    entries.map(([name, range]) => [name, range.replace(/^workspace:(?:\*|(\^))$/, `$1${versionOf(name)}`)]),
  );
}

function begin(target: string, manifest: Manifest): string {
  const folder = join(target, manifest.name);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  cpSync(join(ROOT, "LICENSE"), join(folder, "LICENSE"));
  return folder;
}

/** The newest symbol version of a library that the addons use, which is the oldest release that they work with. */
function oldestRelease(symbols: string, library: string): string {
  const versions = Array.from(symbols.matchAll(new RegExp(`${library}_([\\d.]+)`, "g")), (match) => match[1]);
  return versions.sort((a, b) => b.localeCompare(a, "en", { numeric: true }))[0];
}

/** This machine's own build, and the one that `tools/build-variants arm64` has made. */
function buildsOf({ folder }: Package): Build[] {
  const own = { architecture: process.arch, built: join(folder, "build/Release"), toolPrefix: "" };
  const cross = { architecture: "arm64", built: join(folder, "build-arm64/Release"), toolPrefix: "aarch64-linux-gnu-" };
  return own.architecture !== cross.architecture && existsSync(cross.built) ? [own, cross] : [own];
}

function stageAddons({ manifest }: Package, { architecture, built, toolPrefix }: Build, target: string): string {
  const addons = readdirSync(built).filter((file) => file.endsWith(".node"));
  const symbols = execFileSync(`${toolPrefix}objdump`, ["-T", ...addons], { cwd: built, encoding: "utf8" });
  const oldestLibraries = { glibc: oldestRelease(symbols, "GLIBC"), glibcxx: oldestRelease(symbols, "GLIBCXX") };
  const name = `${manifest.name}-linux-${architecture}`;
  const description = `The native code of ${manifest.name} for Linux ${architecture}, with glibc ${oldestLibraries.glibc} or later`;
  const { version, license, engines } = manifest;
  const platform = { os: ["linux"], cpu: [architecture], libc: ["glibc"] };
  const staged = begin(target, {
    name,
    version,
    description,
    license,
    engines,
    type: "commonjs",
    ...platform,
    oldestLibraries,
  });
  writeFileSync(join(staged, "README.md"), `# ${name}\n\n${description}.\n`);
  // Function names stay, for native backtraces.
  for (const addon of addons)
    execFileSync(`${toolPrefix}strip`, ["--strip-debug", "-o", join(staged, addon), join(built, addon)]);
  return staged;
}

function stagePackage(source: Package, target: string): string[] {
  const { scripts, devDependencies: _dev, binary: _binary, ...manifest } = source.manifest;
  const hasAddons = scripts?.["build:native"] !== undefined;
  const prebuilt = ARCHITECTURES.map((architecture) => [`${manifest.name}-linux-${architecture}`, manifest.version]);
  const staged = begin(target, {
    ...manifest,
    dependencies: pinned(manifest.dependencies),
    peerDependencies: pinned(manifest.peerDependencies),
    optionalDependencies: hasAddons ? Object.fromEntries(prebuilt) : undefined,
  });
  for (const path of manifest.files ?? []) cpSync(join(source.folder, path), join(staged, path), { recursive: true });
  // A tarball lacks the manual, so a link to it becomes the page's name.
  const readme = readFileSync(join(source.folder, "README.md"), "utf8");
  writeFileSync(
    join(staged, "README.md"),
    readme.replace(/\[([^\]]*)\]\(\.\.\/\.\.\/([^)#]*)[^)]*\)/g, "$1 (`$2` in rt's repository)"),
  );
  return [staged, ...(hasAddons ? buildsOf(source) : []).map((build) => stageAddons(source, build, target))];
}

/** Fills `target` as a node_modules folder, and returns the packages' folders. */
export function stageAll(target: string): string[] {
  rmSync(join(target, "@rt"), { recursive: true, force: true });
  return PACKAGES.flatMap((source) => stagePackage(source, target));
}
