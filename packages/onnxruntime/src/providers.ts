import { RtError } from "@rt/base";
import { toRtError } from "@rt/base/internal";
import { type Device, openDevice } from "@rt/runtime";
import type { InferenceSession } from "onnxruntime-common";

/** The driver of rt for each execution provider that has one. */
const DRIVERS = new Map([
  ["cpu", "local-task"],
  ["cuda", "cuda"],
  ["rocm", "hip"],
]);
const MAX_THREADS = 64;

export function listSupportedBackends(): { name: string; bundled: boolean }[] {
  return [...DRIVERS.keys()].map((name) => ({ name, bundled: true }));
}

/** The device of the first provider that this machine has. Undefined is the default device, which sessions share. */
export async function openProvider({
  executionProviders = [],
  intraOpNumThreads,
}: InferenceSession.SessionOptions): Promise<Device | undefined> {
  const reasons: string[] = [];
  for (const provider of executionProviders.length > 0 ? executionProviders : ["cpu"]) {
    const { name, deviceId = 0 } = (typeof provider === "string" ? { name: provider } : provider) as {
      name: string;
      deviceId?: number;
    };
    const driver = DRIVERS.get(name);
    if (name === "cpu") {
      return intraOpNumThreads
        ? openDevice(driver, { task_topology_group_count: Math.min(intraOpNumThreads, MAX_THREADS) })
        : undefined;
    }
    try {
      if (driver) return await openDevice(`${driver}://${deviceId}`);
      reasons.push(`${name}: rt has only ${[...DRIVERS.keys()].join(", ")}`);
    } catch (error) {
      reasons.push(`${name}: ${toRtError(error).message}`);
    }
  }
  throw new RtError("UNAVAILABLE", `none of the execution providers can be used:\n  ${reasons.join("\n  ")}`);
}
