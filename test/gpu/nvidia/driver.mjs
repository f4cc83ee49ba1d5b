// Runs one group of checks on cuda://0, in a process of its own.
// usage: driver.mjs GROUP FOLDER
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { cuda } from "@rt/driver-cuda";
import { Device } from "@rt/hal";
import { conformanceCases } from "@rt/hal/conformance";
import { scenarios } from "../scenarios.mjs";
import { checkFault, kernelScenarios, overlapScenarios } from "./kernels.mjs";

const NAMES_BOTH = /CUDA_ERROR_ILLEGAL_ADDRESS.* one of 2 kernels \(step, stray\)/;
const NAMES_ONE = /CUDA_ERROR_ILLEGAL_ADDRESS.* in kernel stray;/;

const discovery = {
  "a UUID names the device"({ info }) {
    const again = Device.open(cuda, info.uuid);
    assert.deepEqual(again.info, cuda.listDevices()[0]);
    again.dispose();
  },
};

const [group, folder] = process.argv.slice(2);
const executable = { format: "cuda-nvptx-fb", bytes: readFileSync(join(folder, "conformance/kernels.bin")) };
const conformance = conformanceCases.map(({ name, run }) => [name, () => run({ driver: cuda, path: "0", executable })]);

const GROUPS = {
  conformance: [{}, Object.fromEntries(conformance)],
  graphs: [{}, { ...scenarios, ...kernelScenarios, ...discovery }],
  streams: [{ cuda_use_streams: true }, { ...scenarios, ...kernelScenarios }],
  overlap: [{}, overlapScenarios],
  fault: [{}, { "a fault names its suspects": (device) => checkFault(device, NAMES_BOTH) }],
  blocking: [{ cuda_launch_blocking: true }, { "a fault names its kernel": (device) => checkFault(device, NAMES_ONE) }],
};

const [options, checks] = GROUPS[group];
const device = Device.open(cuda, "0", options);
let passed = 0;
for (const [name, check] of Object.entries(checks)) {
  try {
    await check(device);
    passed++;
  } catch (error) {
    console.log(`FAIL ${name}: ${error.stack}`);
    process.exitCode = 1;
  }
}
device.dispose();
console.log(`${passed} of ${Object.keys(checks).length} passed`);
