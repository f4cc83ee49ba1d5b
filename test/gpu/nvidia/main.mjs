// Repeats rt's checks and benchmarks on an NVIDIA GPU. docs/devices.md describes it.
import { existsSync, readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { checkCases, flagsOf, RT } from "./cases.mjs";
import { prepare } from "./prepare.mjs";
import { execute, mapInParallel, outputOf } from "./processes.mjs";
import { checkSpeed, sumKernelTimes } from "./speed.mjs";

const ROOT = join(import.meta.dirname, "../../..");
const USAGE = `usage: node test/gpu/nvidia/main.mjs [options] [STEP...]
  STEP            prepare, driver, cases, onnx, models, forms, zoo, recorded, llm, sanitizer, speed or kernels; the default is all
  --folder DIR    where "prepare" puts the compiled modules, and the other steps find them (default .cache/nvidia)
  --cases DIR     holds programs, bench, models and onnx, or some of them (default test/cases)
  --models DIR    holds minilm and smollm2 as the scripts in models/ write them; MiniLM must have --dynamic
  --zoo DIR       holds workloads that bench/onnxruntime/make.py wrote
  --compile PATH  iree-compile (default: downloaded)
  --peer DIR      holds iree-run-module and iree-benchmark-module (default: downloaded)
  --jobs N        processes at a time`;

const text = { type: "string" };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    folder: text,
    cases: text,
    models: text,
    zoo: text,
    compile: text,
    peer: text,
    jobs: text,
    help: { type: "boolean" },
  },
});

async function toolPath(name) {
  return (
    await outputOf(["pnpm", "-s", "tsx", "test/support/toolchain.ts", name], { cwd: ROOT, seconds: 1800 })
  ).trim();
}

/** `ok` is undefined for a check that could not run. */
function report(ok, name, detail) {
  if (ok === false) process.exitCode = 1;
  console.log(`${ok === undefined ? "SKIP" : ok ? "ok  " : "FAIL"} ${name}: ${detail}`);
}

const folder = resolve(values.folder ?? join(ROOT, ".cache/nvidia"));
const jobs = Number(values.jobs ?? Math.min(availableParallelism(), 8));
const script = (name, ...args) => [process.execPath, join(import.meta.dirname, name), ...args];
const typescript = (path, ...args) => [process.execPath, "--import=tsx", join(ROOT, path), ...args];
const forms = (...args) => typescript("packages/kernels/test/cuda/on-gpu.ts", ...args);
const zoo = (step, ...args) => typescript("test/gpu/nvidia/zoo.ts", step, join(folder, "zoo"), ...args);
const llm = (name) => typescript("test/gpu/nvidia/llm.ts", join(folder, "llm"), name);
const LANGUAGE_MODELS = ["llama2", "llama3", "mistral", "qwen2", "qwen3", "mixed", "wide-mistral", "wide-qwen3"];
/** The names of the folders in `parent` that hold `file`. */
const holding = (parent, file) =>
  (existsSync(parent) ? readdirSync(parent) : []).filter((name) => existsSync(join(parent, name, file)));
const modelFolders = () => ["minilm", "smollm2"].map((name) => join(folder, name)).filter(existsSync);

async function withPeer() {
  values.peer ??= dirname(await toolPath("iree-run-module"));
  return { folder, jobs, report, peer: resolve(values.peer) };
}

/** Each of `commands` is a name, a command that must succeed, and perhaps the folder to run it in. */
async function runAll(commands, { width = jobs, summarize = (output) => output } = {}) {
  async function run([name, command, cwd = ROOT]) {
    const { ok, text } = await execute(command, { cwd, seconds: 300 });
    report(ok, name, (ok ? summarize(text) : text).trim().slice(-3000));
  }
  await mapInParallel(commands, run, width);
}

async function sanitize() {
  if ((await execute(["compute-sanitizer", "--version"])).missing) {
    return report(undefined, "compute-sanitizer", "it is not on PATH");
  }
  const memcheck = ["compute-sanitizer", "--tool=memcheck", "--error-exitcode=9"];
  const cases = ["bench/chain", "bench/loop", "models/toy_clip_f32", "programs/rank0_and_empty", "programs/tp4_mlp"]
    .concat("programs/fill_64bit_pattern", "programs/unaligned_bytes", "programs/transients_in_loop")
    .map((name) => [name, join(folder, "cases", name)])
    .filter(([, path]) => existsSync(path));
  // These two make calls fail on purpose.
  const tolerant = [...memcheck, "--report-api-errors=no"];
  const commands = [
    ["conformance", [...tolerant, ...script("driver.mjs", "conformance", folder)]],
    ["rt's kernels", [...memcheck, ...forms("check", folder, "4")]],
    ["a language model", [...memcheck, ...llm("mistral")]],
    ["driver", [...tolerant, ...script("driver.mjs", "graphs", folder)]],
    ...modelFolders().map((path) => [
      path.slice(folder.length + 1),
      [...memcheck, ...script("models.mjs", path, "cuda://0")],
    ]),
    ...cases.map(([name, path]) => [name, [...memcheck, "--leak-check=full", ...RT, "run", ...flagsOf(path)], path]),
  ];
  const summarize = (output) => /ERROR SUMMARY.*/.exec(output)?.[0] ?? output;
  await runAll(
    commands.map(([name, ...rest]) => [`compute-sanitizer on ${name}`, ...rest]),
    { summarize },
  );
}

const STEPS = {
  async prepare() {
    const compiler = values.compile ? resolve(values.compile) : await toolPath("compiler");
    const cases = resolve(values.cases ?? join(ROOT, "test/cases"));
    await prepare({ folder, cases, models: values.models && resolve(values.models), compiler, jobs });
    const source = values.zoo && resolve(values.zoo);
    const workloads = source ? holding(source, "inputs.json").map((name) => [name, zoo("prepare", name, source)]) : [];
    await runAll([["rt's kernels", forms("prepare", folder)], ...workloads]);
  },
  async driver() {
    const group = (name) => [`driver, ${name}`, script("driver.mjs", name, folder)];
    await runAll(["conformance", "graphs", "streams"].map(group));
    await runAll(["overlap", "fault", "blocking"].map(group), { width: 1 });
  },
  async cases() {
    for (const group of ["bench", "models", "programs", "gpu"]) await checkCases(await withPeer(), group);
  },
  onnx: async () => checkCases(await withPeer(), "onnx"),
  async models() {
    if (modelFolders().length === 0) report(undefined, "MiniLM and SmolLM2", "prepare them with --models");
    await runAll(modelFolders().map((path) => [path.slice(folder.length + 1), script("models.mjs", path, "cuda://0")]));
  },
  forms: () => runAll([["rt's kernels", forms("check", folder)]]),
  async zoo() {
    const names = holding(join(folder, "zoo"), "inputs.json");
    if (names.length === 0) report(undefined, "the zoo", "prepare it with --zoo");
    await runAll(names.map((name) => [name, zoo("check", name)]));
  },
  async recorded() {
    const names = holding(join(folder, "recorded"), "calls.bin");
    if (names.length === 0) report(undefined, "the ONNX tests", "record them with RT_TEST_GPU_FOLDER");
    await runAll(names.map((name) => [name, script("recorded.mjs", join(folder, "recorded", name))]));
  },
  llm: () => runAll(LANGUAGE_MODELS.map((name) => [name, llm(name)])),
  sanitizer: sanitize,
  speed: async () => checkSpeed(await withPeer()),
  kernels: () => sumKernelTimes({ folder, report }),
};

if (values.help || !positionals.every((name) => Object.hasOwn(STEPS, name)) || !(Number.isInteger(jobs) && jobs > 0)) {
  console.error(USAGE);
  process.exit(values.help ? 0 : 2);
}
const steps = positionals.length > 0 ? positionals : Object.keys(STEPS);
if (steps.some((name) => name !== "prepare")) {
  const { openDevice } = await import("@rt/runtime");
  // It stays open, which spares each later process the start of the GPU.
  globalThis.heldDevice = await openDevice("cuda://0");
  const { name, architecture } = globalThis.heldDevice.info;
  console.log(`${name} (${architecture}), ${availableParallelism()} CPU cores, Node ${process.version}`);
}
for (const name of steps) {
  const start = Date.now();
  await STEPS[name]().catch((error) => report(false, name, error.stack));
  console.log(`     ${name} took ${Math.round((Date.now() - start) / 1000)} s`);
}
