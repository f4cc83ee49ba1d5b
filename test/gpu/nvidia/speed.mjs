// Times a call under rt and under IREE at its best flags, by turns, with each tool's own benchmark command.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { faultOf, RT } from "./cases.mjs";
import { execute, outputOf } from "./processes.mjs";

/** `goal` is the most that rt may take, as a share of IREE's time. */
const WORKLOADS = [
  { path: "cases/bench/tiny", goal: 0.4 },
  { path: "cases/bench/chain", goal: 0.35 },
  { path: "cases/bench/loop", goal: 0.4 },
  { path: "cases/models/toy_clip_f32", goal: 0.85, sumsKernels: true },
  { path: "minilm", goal: 0.95, sumsKernels: true },
  { path: "smollm2", goal: 0.75, sumsKernels: true },
];

const POOLED = ["--device_allocator=caching", "--cuda_async_allocations=false"];
const PEER_FLAGS = [
  [],
  POOLED,
  [...POOLED, "--cuda_use_streams=false"],
  [...POOLED, "--cuda_allow_inline_execution=true"],
];
const TIMING = ["--benchmark_min_time=0.15s", "--benchmark_min_warmup_time=0.1", "--benchmark_repetitions=3"];
const ROUNDS = 2;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function callFlags(folder) {
  const flags = readFileSync(join(folder, "run.flags"), "utf8").split("\n");
  return ["--module=cuda.vmfb", "--device=cuda://0", ...flags.filter((flag) => /^--(?!expected)/.test(flag))];
}

/** Microseconds a call, for each repetition. There are none where the tool fails. */
async function time(command, folder) {
  const flags = [...callFlags(folder), ...TIMING, "--time_unit=us", "--benchmark_format=json"];
  const { ok, stdout } = await execute([...command, ...flags], { cwd: folder, seconds: 60 });
  const rows = ok ? JSON.parse(stdout).benchmarks : [];
  return rows.filter((row) => row.run_type === "iteration" && !row.error_occurred).map((row) => row.real_time);
}

/** The quickest flags under which IREE gives the right answer. */
async function bestPeerFlags(peer, folder) {
  const timed = [];
  for (const flags of PEER_FLAGS) {
    const times = await time([join(peer, "iree-benchmark-module"), ...flags], folder);
    if (times.length > 0) timed.push({ flags, micros: median(times) });
  }
  for (const { flags } of timed.sort((a, b) => a.micros - b.micros)) {
    if ((await faultOf([join(peer, "iree-run-module"), ...flags], folder)) === undefined) return flags;
  }
  return undefined;
}

export async function checkSpeed({ folder: root, peer, report }) {
  for (const { path, goal } of WORKLOADS) {
    const folder = join(root, path);
    const name = `speed of ${path}`;
    if (!existsSync(join(folder, "run.flags"))) {
      report(undefined, name, "it was not prepared");
      continue;
    }
    const fault = await faultOf([...RT, "run"], folder);
    const flags = await bestPeerFlags(peer, folder);
    if (fault !== undefined || !flags) {
      report(false, name, fault ?? "IREE gives no right answer to compare with");
      continue;
    }
    const [ours, theirs] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      ours.push(...(await time([...RT, "benchmark"], folder)));
      theirs.push(...(await time([join(peer, "iree-benchmark-module"), ...flags], folder)));
    }
    const [rt, iree] = [median(ours), median(theirs)];
    const figures = `rt ${rt?.toFixed(1)} us, IREE ${iree?.toFixed(1)} us: ${(rt / iree).toFixed(2)}x (goal ${goal}x)`;
    report(rt / iree <= goal, name, `${figures}; IREE's flags: ${flags.join(" ") || "none"}`);
  }
  if (existsSync(join(root, "smollm2/run.flags"))) {
    const command = [process.execPath, join(import.meta.dirname, "generate.mjs"), join(root, "smollm2")];
    const { ok, text } = await execute(command);
    report(ok, "speed of smollm2 as its position advances", text.trim());
  }
}

/** The sum of the kernels' own times in one call, as Nsight Compute measures each by itself. */
export async function sumKernelTimes({ folder: root, report }) {
  const ncu = ["ncu", "--csv", "--metrics=gpu__time_duration.sum", "--clock-control=none", "--cache-control=none"];
  if ((await execute(["ncu", "--version"])).missing) return report(undefined, "kernel times", "ncu is not on PATH");
  for (const { path } of WORKLOADS.filter(({ sumsKernels }) => sumsKernels)) {
    const folder = join(root, path);
    if (!existsSync(join(folder, "run.flags"))) continue;
    const command = [...ncu, "--print-units=base", ...RT, "run", ...callFlags(folder), "--output_max_element_count=1"];
    const rows = [
      ...(await outputOf(command, { cwd: folder })).matchAll(/"gpu__time_duration.sum","n\w+","([\d,.]+)"/g),
    ];
    const micros = rows.reduce((sum, [, nanos]) => sum + Number(nanos.replaceAll(",", "")) / 1000, 0);
    report(rows.length > 0, `kernel times of ${path}`, `${rows.length} kernels take ${micros.toFixed(0)} us in all`);
  }
}
