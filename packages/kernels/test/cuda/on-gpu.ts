// Checks every CUDA form of rt's kernels on cuda://0, against the references of the CPU's.
// usage: on-gpu.ts prepare|check FOLDER [CASES [KIND]]
import { cuda } from "@rt/driver-cuda";
import { Device } from "@rt/hal";
import { everyProgram, jobsOf, KINDS, mistakeOf } from "./jobs.ts";
import { executeSync, loadProgram, saveProgram } from "../../../../test/support/cuda.ts";

const [step, folder, cases = "40", only] = process.argv.slice(2);

async function prepare() {
  for (const program of everyProgram()) await saveProgram(folder, program);
}

function run(device, executable, { form, blocks, arrays, words }) {
  const bindings = arrays.map((array) => {
    const buffer = device.allocate(Math.max(array.byteLength, 4));
    buffer.write(array);
    return buffer;
  });
  const dispatch = {
    executable,
    kernel: form.name,
    workgroups: [blocks],
    constants: words.map((word) => word >>> 0),
    bindings,
  };
  using commands = device.createCommandBuffer().dispatch(dispatch).finalize();
  executeSync(device, commands);
  const result = bindings.at(-1).readSync();
  for (const buffer of bindings) buffer.dispose();
  return result;
}

function check() {
  // Without a pool, each buffer has the bounds that a sanitizer sees.
  using device = Device.open(cuda, "0", { device_pool_limit: 0 });
  const jobs = KINDS.filter((_, index) => only === undefined || index === Number(only)).flatMap((kind) =>
    jobsOf(kind, 1, Number(cases)),
  );
  let failed = 0;
  for (const program of everyProgram().filter(({ kernel }) => jobs.some((job) => job.kernel === kernel))) {
    using executable = loadProgram(device, folder, program);
    for (const job of jobs.filter(({ kernel }) => kernel === program.kernel)) {
      const mistake = mistakeOf(job, run(device, executable, job));
      if (mistake && failed++ < 3) console.log(mistake);
    }
  }
  console.log(
    `${jobs.length - failed} of ${jobs.length} passed, on ${new Set(jobs.map(({ form }) => form.name)).size} forms`,
  );
  process.exitCode = failed > 0 ? 1 : 0;
}

await (step === "prepare" ? prepare() : check());
