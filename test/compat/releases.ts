// Prints, for each compiler release, how a sample of cases fares on rt, and on that release's runtime where rt fails.
import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import { compilerPath, peerTool, RELEASES } from "../support/toolchain.ts";
import { runProcessSync } from "../support/run-process.ts";

const USAGE = `usage: pnpm tsx test/compat/releases.ts [options] CASES
  CASES            the folder that holds programs, bench and onnx
  --release 3.9    only this release; may be repeated
  --size N         cases for each release (default 102)
  --unpacked DIR   DIR/3.9.0 and so on hold each release's two wheels, unzipped; otherwise they are downloaded`;

const ROOT = join(import.meta.dirname, "../..");
/** The operator cases are sorted by name, so steps of this size spread a sample over the operators. */
const ONNX_STEP = 17;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    release: { type: "string", multiple: true, default: RELEASES },
    size: { type: "string", default: "102" },
    unpacked: { type: "string" },
  },
});

function casesIn(folder: string): string[] {
  const paths = readdirSync(folder)
    .sort()
    .map((name) => join(folder, name));
  return paths.filter((path) => existsSync(join(path, "model.mlir")));
}

function candidatesIn(root: string): string[] {
  const onnx = casesIn(join(root, "onnx"));
  const spread = new Set(onnx.map((_, index) => onnx[(index * ONNX_STEP) % onnx.length]));
  return [...casesIn(join(root, "programs")), ...casesIn(join(root, "bench")), ...spread];
}

function unpacked(release: string, path: string): string | undefined {
  const whole = options.unpacked && join(options.unpacked, `${release}.0`, path);
  return whole && existsSync(whole) ? whole : undefined;
}

/** Runs the cases, and gives run.mjs's line for each one that did not compile or pass. */
function faultsOf(cases: readonly string[], flags: readonly string[]): Map<string, string> {
  if (cases.length === 0) return new Map();
  const script = join(ROOT, "test/cases/run.mjs");
  const { stdout, stderr } = runProcessSync([process.execPath, script, ...flags, ...cases], { seconds: 3600 });
  if (!/^\d+ (passed|compiled), /m.test(stdout)) throw new Error(`run.mjs did not finish: ${stderr}`);
  const lines = [...stdout.matchAll(/^(?:FAIL|NOT COMPILED) ([^:\n]+).*/gm)];
  const byName = new Map(cases.map((path) => [basename(path), path]));
  return new Map(lines.map(([line, name]) => [byName.get(name) ?? name, line]));
}

/** The first candidates that the compiler accepts. */
function compileSample(candidates: readonly string[], compiler: string, size: number): string[] {
  const pending = [...candidates];
  const sample: string[] = [];
  while (sample.length < size && pending.length > 0) {
    const batch = pending.splice(0, size - sample.length);
    const rejected = faultsOf(batch, ["--compile", compiler, "--compile-only"]);
    sample.push(...batch.filter((path) => !rejected.has(path)));
  }
  return sample;
}

/** Prints the release's row. Gives whether rt passes all that the release's own runtime passes. */
async function compare(release: string, candidates: readonly string[], size: number): Promise<boolean> {
  const compiler = unpacked(release, "iree/compiler/_mlir_libs/iree-compile") ?? (await compilerPath(release));
  const sample = compileSample(candidates, compiler, size);
  const failed = faultsOf(sample, ["--compile", compiler, "--run", `${join(ROOT, "node_modules/.bin/rt")} run`]);
  let failedOnPeer = new Map<string, string>();
  if (failed.size > 0) {
    const peer =
      unpacked(release, "iree/_runtime_libs/iree-run-module") ?? (await peerTool("iree-run-module", release));
    failedOnPeer = faultsOf([...failed.keys()], ["--compile", compiler, "--run", peer]);
  }
  for (const [path, line] of failed)
    console.error(`${release}, ${failedOnPeer.has(path) ? "both" : "RT ALONE"}: ${line}`);
  const alone = failed.size - failedOnPeer.size;
  console.log(`| ${release} | ${sample.length} | ${sample.length - failed.size} | ${failedOnPeer.size} | ${alone} |`);
  return alone === 0 && sample.length === size;
}

const size = Number(options.size);
if (positionals.length !== 1 || !(size > 0) || options.release.some((release) => !RELEASES.includes(release))) {
  console.error(USAGE);
  process.exit(2);
}
const candidates = candidatesIn(positionals[0]);
console.log("| Compiler | Cases | Pass on rt | Fail on its own runtime too | Fail on rt alone |");
console.log("|---|---|---|---|---|");
for (const release of options.release) {
  if (!(await compare(release, candidates, size))) process.exitCode = 1;
}
