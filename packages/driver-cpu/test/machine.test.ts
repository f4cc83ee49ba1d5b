import { expect, test } from "vitest";
import { usableThreads } from "../src/machine-linux.ts";

function threadsWith(cpus: string, files: Record<string, string> = {}): number {
  const all: Record<string, string> = { "/proc/self/status": `Name:\tnode\nCpus_allowed_list:\t${cpus}\n`, ...files };
  return usableThreads((path) => all[path] ?? "");
}

function version2(limits: Record<string, string>): Record<string, string> {
  return {
    "/proc/self/cgroup": "0::/pod/app\n",
    "/proc/self/mountinfo": "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n",
    ...Object.fromEntries(Object.entries(limits).map(([group, max]) => [`/sys/fs/cgroup${group}/cpu.max`, `${max}\n`])),
  };
}

test("the affinity mask is counted", () => {
  expect(threadsWith("0-3,8,10-11")).toBe(7);
  expect(threadsWith("5")).toBe(1);
});

test("the lowest quota of a version 2 group and its parents holds", () => {
  expect(threadsWith("0-15", version2({ "/pod/app": "max 100000" }))).toBe(16);
  expect(threadsWith("0-15", version2({ "/pod/app": "600000 100000", "/pod": "300000 100000" }))).toBe(3);
  expect(threadsWith("0-15", version2({ "": "10000 100000" }))).toBe(1);
  expect(threadsWith("0-1", version2({ "/pod/app": "800000 100000" }))).toBe(2);
});

test("a container that mounts only its own version 1 group finds its quota", () => {
  const files = {
    "/proc/self/cgroup": "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n",
    "/proc/self/mountinfo": "40 35 0:31 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n",
    "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
  };
  const quota = "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us";
  expect(threadsWith("0-15", { ...files, [quota]: "400000\n" })).toBe(4);
  expect(threadsWith("0-15", { ...files, [quota]: "-1\n" })).toBe(16);
});

test("hardware threads of one core count once, unless there are few", () => {
  const files: Record<string, string> = { "/sys/devices/system/cpu/smt/active": "1\n" };
  for (let cpu = 0; cpu < 16; cpu++) {
    files[`/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`] = `${cpu % 8},${(cpu % 8) + 8}\n`;
  }
  expect(threadsWith("0-15", files)).toBe(8);
  expect(threadsWith("0-5", files)).toBe(6);
  expect(threadsWith("0,8", files)).toBe(2);
});
