import { RtError } from "@rt/base";
import { readdirSync, readFileSync } from "node:fs";
import { cpus, hostname, loadavg } from "node:os";

interface Cache {
  readonly type: string;
  readonly level: number;
  readonly size: number;
  readonly num_sharing: number;
}

/** The "context" of Google Benchmark's JSON. */
export interface HostContext {
  readonly date: string;
  readonly executable: string;
  readonly num_cpus: number;
  readonly mhz_per_cpu: number;
  readonly caches: readonly Cache[];
  readonly load_avg: readonly number[];
  readonly [key: string]: unknown;
}

const FIRST_CPU = "/sys/devices/system/cpu/cpu0";

/** Linux's own files, which a container or another system may lack. */
function readSetting(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return undefined;
  }
}

function readCaches(): Cache[] {
  if (readSetting(`${FIRST_CPU}/cache/index0/size`) === undefined) return [];
  const names = readdirSync(`${FIRST_CPU}/cache`).filter((name) => name.startsWith("index"));
  return names.sort().map((name) => {
    const read = (setting: string): string => readSetting(`${FIRST_CPU}/cache/${name}/${setting}`) ?? "0";
    const sharers = BigInt(`0x${read("shared_cpu_map").replaceAll(",", "")}`)
      .toString(2)
      .replaceAll("0", "");
    return {
      type: read("type"),
      level: Number(read("level")),
      size: parseInt(read("size")) * 1024,
      num_sharing: sharers.length,
    };
  });
}

function localDate(): string {
  const now = new Date();
  const minutes = -now.getTimezoneOffset();
  const clock = new Date(now.getTime() + minutes * 60_000).toISOString().slice(0, 19);
  const zone = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `${clock}${minutes < 0 ? "-" : "+"}${zone}`;
}

export function parseContextPairs(text: string = ""): Record<string, string> {
  const pairs = text
    .split(",")
    .filter(Boolean)
    .map((pair) => {
      const [, key, value] = /^([^=]+)=(.*)$/.exec(pair) ?? [];
      if (key !== undefined) return [key, value] as const;
      throw new RtError("INVALID_ARGUMENT", `--benchmark_context: expected KEY=VALUE, but got "${pair}"`);
    });
  return Object.fromEntries(pairs);
}

export function describeHost(): HostContext {
  const processors = cpus();
  const governor = readSetting(`${FIRST_CPU}/cpufreq/scaling_governor`);
  const listedSpeed = /^cpu MHz\s*:\s*([\d.]+)/m.exec(readSetting("/proc/cpuinfo") ?? "")?.[1];
  return {
    date: localDate(),
    host_name: hostname(),
    executable: process.argv[1],
    num_cpus: processors.length,
    mhz_per_cpu: Math.round(Number(listedSpeed ?? processors[0]?.speed ?? 0)),
    cpu_scaling_enabled: governor !== undefined && governor !== "performance",
    aslr_enabled: readSetting("/proc/sys/kernel/randomize_va_space") !== "0",
    caches: readCaches(),
    load_avg: loadavg(),
    library_version: `rt on Node ${process.version}`,
    library_build_type: "release",
    json_schema_version: 1,
  };
}

/** What comes before a console or CSV report. */
export function formatHost(host: HostContext, pairs: Readonly<Record<string, string>>): string {
  const caches = host.caches.map(({ level, type, size, num_sharing }) => {
    return `  L${level} ${type} ${size / 1024} KiB (x${Math.floor(host.num_cpus / Math.max(num_sharing, 1))})`;
  });
  const lines = [
    host.date,
    `Running ${host.executable}`,
    `Run on (${host.num_cpus} X ${host.mhz_per_cpu} MHz CPU${host.num_cpus > 1 ? " s" : " "})`,
    ...(caches.length > 0 ? ["CPU Caches:", ...caches] : []),
    `Load Average: ${host.load_avg.map((load) => load.toFixed(2)).join(", ")}`,
    ...Object.entries(pairs).map(([key, value]) => `${key}: ${value}`),
  ];
  return `${lines.join("\n")}\n`;
}
