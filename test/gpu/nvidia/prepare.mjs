// Compiles all that the checks run into one folder, which needs no compiler afterwards and may move to another machine.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { KERNEL_SOURCE } from "@rt/hal/conformance";
import { execute, mapInParallel } from "./processes.mjs";

const CUDA = ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"];
const ANY_RECENT_CPU = ["--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=x86-64-v3"];
const KEEP_F64 = "--iree-input-demote-f64-to-f32=false";
const ONNX_SAMPLE = 210;

const LEFT_OUT = new Set([
  // It reads out of range on purpose.
  "error_token_id_far_out_of_range",
  // These are about the CPU's loaders, or about a module that has no device or the wrong one.
  "error_other_target",
  "inline_dynamic",
  "inline_static",
  "recursion",
  "system_library",
]);

const lines = (path) => readFileSync(path, "utf8").split(/\r?\n/).filter(Boolean);
const foldersIn = (parent) =>
  readdirSync(parent)
    .sort()
    .map((name) => join(parent, name));

/** A case's own flags with its CPU devices made GPUs. */
function cudaFlags(folder) {
  if (!existsSync(join(folder, "compile.flags"))) return [...CUDA, KEEP_F64];
  const flags = lines(join(folder, "compile.flags"));
  if (flags.some((flag) => flag.includes("cuda"))) return flags;
  return flags
    .filter((flag) => !/^--iree-(llvmcpu|hal-local)-/.test(flag))
    .map((flag) => flag.replace(/^(--iree-hal-target-device=(\w+=)?)local/, "$1cuda"))
    .concat(CUDA[1]);
}

/** Whether `output` exists in the end. A refusal is kept beside it, so that it is not tried again. */
async function compile(compiler, folder, flags, output) {
  if (existsSync(output) || existsSync(`${output}.refused`)) return existsSync(output);
  const command = [compiler, "model.mlir", ...flags, "-o", `${output}.partial`];
  const { ok, signal, missing, text } = await execute(command, { cwd: folder, seconds: 3600 });
  if (missing || signal === "SIGKILL") throw new Error(`${compiler} did not run to its end in ${folder}: ${text}`);
  if (ok) renameSync(`${output}.partial`, output);
  else writeFileSync(`${output}.refused`, text.slice(0, 2000));
  return ok;
}

async function addCase(compiler, folder, target) {
  cpSync(folder, target, { recursive: true, filter: (path) => basename(path) !== "model.mlir" });
  await compile(compiler, folder, cudaFlags(folder), join(target, "cuda.vmfb"));
}

/** The names, shapes and types of a model's parameters, from which the checks make up weights. */
function parametersOf(source) {
  const pattern = /parameter\.named<"model"::"([^"]+)"> : tensor<((?:\d+x)*)(\w+)>/g;
  const found = [...source.matchAll(pattern)].map(([, name, shape, dtype]) => [
    name,
    { shape: shape.split("x").filter(Boolean).map(Number), dtype },
  ]);
  return Object.fromEntries(found);
}

async function addModel(compiler, folder, target) {
  mkdirSync(target, { recursive: true });
  const parameters = parametersOf(readFileSync(join(folder, "model.mlir"), "utf8"));
  writeFileSync(join(target, "parameters.json"), JSON.stringify(parameters));
  await compile(compiler, folder, CUDA, join(target, "cuda.vmfb"));
  await compile(compiler, folder, ["--iree-hal-target-device=local", ...ANY_RECENT_CPU], join(target, "cpu.vmfb"));
}

function sample(items, count) {
  if (items.length <= count) return items;
  return Array.from({ length: count }, (_, index) => items[Math.floor((index * items.length) / count)]);
}

async function addConformanceKernels(compiler, target) {
  mkdirSync(target, { recursive: true });
  writeFileSync(join(target, "model.mlir"), KERNEL_SOURCE);
  await compile(compiler, target, [...CUDA, "--compile-mode=hal-executable"], join(target, "kernels.bin"));
}

export async function prepare({ folder, cases, models, compiler, jobs }) {
  const work = [() => addConformanceKernels(compiler, join(folder, "conformance"))];
  const addGroup = (group, folders) => {
    for (const path of folders.filter((path) => !LEFT_OUT.has(basename(path)))) {
      work.push(() => addCase(compiler, path, join(folder, "cases", group, basename(path))));
    }
  };
  const shared = (group) => (existsSync(join(cases, group)) ? foldersIn(join(cases, group)) : []);
  for (const group of ["bench", "models", "programs"]) addGroup(group, shared(group));
  addGroup("gpu", foldersIn(join(import.meta.dirname, "cases")));
  for (const name of models ? ["minilm", "smollm2"] : []) {
    work.push(() => addModel(compiler, join(models, name), join(folder, name)));
  }
  addGroup("onnx", sample(shared("onnx"), ONNX_SAMPLE));
  await mapInParallel(work, (step) => step(), jobs);
}
