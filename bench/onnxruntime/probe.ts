// Measures what needs a process of its own: the cost of a compile, and the memory of a loaded model.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { compile, type CompileOptions, findCompiler } from "@rt/compiler-bridge";
import { loadInPeer, loadInRt, type ModuleFiles } from "./runtimes.ts";
import { readWorkload } from "./zoo.ts";

interface CompileCost {
  /** Of this process and of the compiler. */
  readonly cpuSeconds: number;
  /** The most that this process grew by, which is the import's doing. */
  readonly importBytes: number;
  readonly compilerBytes: number;
}

const CLOCK_TICKS_PER_SECOND = 100;

function childrensCpuSeconds(): number {
  const fields = readFileSync("/proc/self/stat", "utf8").split(") ")[1].split(" ");
  return (Number(fields[13]) + Number(fields[14])) / CLOCK_TICKS_PER_SECOND;
}

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6 + childrensCpuSeconds();
}

/** 0 for a process that has just ended. */
function peakBytesOf(pid: string): number {
  try {
    return 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}

const PROBES = {
  async compile(path: string, options: CompileOptions): Promise<CompileCost> {
    await findCompiler();
    let compilerBytes = 0;
    const watch = setInterval(() => {
      const children = readFileSync(`/proc/self/task/${process.pid}/children`, "utf8").split(" ").filter(Boolean);
      compilerBytes = Math.max(compilerBytes, ...children.map(peakBytesOf));
    }, 20);
    const [start, before] = [cpuSeconds(), process.memoryUsage.rss()];
    (await compile(path, { ...options, cache: false, progress: false })).dispose();
    clearInterval(watch);
    return { cpuSeconds: cpuSeconds() - start, importBytes: peakBytesOf("self") - before, compilerBytes };
  },

  /** What the resident set grows by, mapped weights included, with a load and three calls. With no module it is the peer's. */
  async memory(folder: string, threads: number, module: ModuleFiles | null): Promise<number> {
    const workload = readWorkload(folder);
    const before = process.memoryUsage.rss();
    const loaded = await (module ? loadInRt(workload, module, threads) : loadInPeer(workload, threads));
    for (let calls = 0; calls < 3; calls++) await loaded.call();
    globalThis.gc?.();
    const grown = process.memoryUsage.rss() - before;
    await loaded.close();
    return grown;
  },
};

type Probes = typeof PROBES;

export function probe<Name extends keyof Probes>(
  name: Name,
  ...args: Parameters<Probes[Name]>
): Awaited<ReturnType<Probes[Name]>> {
  const command = [...process.execArgv, "--expose-gc", import.meta.filename, name, JSON.stringify(args)];
  return JSON.parse(
    execFileSync(process.execPath, command, { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] }),
  );
}

export const mebibytes = (bytes: number): string => `${Math.round(bytes / 2 ** 20)} MiB`;

if (process.argv[1] === import.meta.filename) {
  const measure = PROBES[process.argv[2] as keyof Probes] as (...args: unknown[]) => Promise<unknown>;
  console.log(JSON.stringify(await measure(...JSON.parse(process.argv[3]))));
}
