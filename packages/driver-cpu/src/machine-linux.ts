import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";

/** Gives a file's text, or "" where there is none. */
export type ReadText = (path: string) => string;

/** Up to this many, hardware threads that share a core still each count. */
const FEW_THREADS = 4;

function readSystemFile(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** Reads a list such as `0-3,8`. */
function parseCpuList(list: string): number[] {
  return [...list.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index),
  );
}

/** Two hardware threads of one core share its vector units, so the second adds CPU time and little speed. */
function countCores(cpus: readonly number[], read: ReadText): number {
  if (cpus.length <= FEW_THREADS || read("/sys/devices/system/cpu/smt/active").trim() !== "1") return cpus.length;
  const coreOf = (cpu: number): string => read(`/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`);
  return Math.max(new Set(cpus.map((cpu) => coreOf(cpu) || String(cpu))).size, FEW_THREADS);
}

function quotaIn(folder: string, isVersion2: boolean, read: ReadText): number {
  const [quota, period] = isVersion2
    ? read(`${folder}/cpu.max`).split(" ")
    : [read(`${folder}/cpu.cfs_quota_us`), read(`${folder}/cpu.cfs_period_us`)];
  const cpus = Number(quota) / Number(period);
  return cpus > 0 ? cpus : Infinity;
}

/** The lowest CPU quota of this process's control groups and those above them, in either version of cgroups. */
function cgroupQuota(read: ReadText): number {
  const groups = [...read("/proc/self/cgroup").matchAll(/^\d+:([^:]*):(.*)$/gm)];
  const mounts = read("/proc/self/mountinfo").matchAll(/^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$/gm);
  const hasCpu = (controllers = ""): boolean => controllers.split(",").includes("cpu");
  let lowest = Infinity;
  for (const [, root = "", mountPoint = "", type, options] of mounts) {
    const isVersion2 = type === "cgroup2";
    if (!isVersion2 && !hasCpu(options)) continue;
    const path = groups.find(([, controllers]) => (isVersion2 ? controllers === "" : hasCpu(controllers)))?.[2] ?? "";
    // A container may have only its own group mounted.
    const names = (path.startsWith(root) ? path.slice(root.length) : "").split("/").filter((name) => name !== "");
    for (let depth = 0; depth <= names.length; depth++) {
      lowest = Math.min(lowest, quotaIn([mountPoint, ...names.slice(0, depth)].join("/"), isVersion2, read));
    }
  }
  return lowest;
}

/** How many threads this process can keep busy, by its affinity mask and its container's CPU limit. */
export function usableThreads(read: ReadText = readSystemFile): number {
  const cpus = parseCpuList(/^Cpus_allowed_list:(.*)$/m.exec(read("/proc/self/status"))?.[1] ?? "");
  const cores = countCores(cpus, read) || availableParallelism();
  // Threads past the quota would have the whole process throttled.
  return Math.max(1, Math.min(cores, Math.round(cgroupQuota(read))));
}

export function processorName(read: ReadText = readSystemFile): string {
  return /^model name\s*:\s*(.+)$/m.exec(read("/proc/cpuinfo"))?.[1] ?? "CPU";
}
