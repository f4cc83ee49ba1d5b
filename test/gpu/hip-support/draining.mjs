// Submits work that has to wait for the GPU while it is issued. The arguments are an executable and why it has to.
import { readFileSync, writeSync } from "node:fs";
import { Fence, startProfile } from "@rt/hal";
import { openDevice } from "@rt/runtime";
import { args, options } from "./devices.mjs";

const [path, reason] = args;
const device = await openDevice("hip://0", { ...options, hip_launch_blocking: reason === "launch_blocking" });
const executable = device.loadExecutable("rocm-hsaco-fb", readFileSync(path));
const buffer = device.allocate(4096);
const step = { executable, kernel: "write_ids", workgroups: [1], constants: [1, 1], bindings: [buffer] };
const commands = device.createCommandBuffer().dispatch(step).barrier();
if (reason === "an indirect dispatch") commands.dispatch({ ...step, workgroups: device.allocate(12) });
commands.finalize();
if (reason === "a profile") startProfile();

// A profile waits for the work before it.
for (let round = 0; round < 2; round++) device.execute(commands, { signal: Fence.create() });
writeSync(1, "submitted\n");
// An exit would wait for the kernel.
process.kill(process.pid, "SIGKILL");
