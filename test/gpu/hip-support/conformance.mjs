// Runs all of the conformance suite that does not look at a kernel's results. The argument is its executable.
import { readFileSync } from "node:fs";
import { hip } from "@rt/driver-hip";
import { conformanceCases } from "@rt/hal/conformance";
import { args, assertNothingLeft, options } from "./devices.mjs";

const executable = { format: "rocm-hsaco-fb", bytes: readFileSync(args[0]) };
for (const { name, needs, run } of conformanceCases) {
  if (needs === "kernels") continue;
  await run({ driver: hip, path: "3", options, executable }).then(
    () => console.log(`passed ${name}`),
    (error) => console.log(`failed ${name}: ${error.stack}`),
  );
}
await assertNothingLeft();
