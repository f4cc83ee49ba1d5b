// Two network namespaces joined by a virtual cable stand for two machines.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runProcess } from "../support/run-process.ts";
import { expectEveryRankRight, hasMpirun, LOCAL_JOB, rankScript } from "./mpirun.ts";

const MACHINES = [1, 2].map((number) => ({ name: `rt-${process.pid}-${number}`, address: `192.0.2.${number}` }));

function ip(words: string): string {
  return execFileSync("ip", words.split(" "), { encoding: "utf8" });
}

/** False where this user or kernel does not allow it. */
function connectMachines(): boolean {
  const succeeds = (words: string) => spawnSync("ip", words.split(" ")).status === 0;
  for (const { name } of MACHINES) {
    if (!succeeds(`netns add ${name}`)) return false;
    onTestFinished(() => void ip(`netns delete ${name}`));
  }
  const [first, second] = MACHINES;
  if (!succeeds(`link add cable netns ${first.name} type veth peer name cable netns ${second.name}`)) return false;
  for (const { name, address } of MACHINES) {
    ip(`-n ${name} address add ${address}/24 dev cable`);
    for (const link of ["cable", "lo"]) ip(`-n ${name} link set ${link} up`);
  }
  return succeeds(`netns exec ${second.name} unshare --uts true`);
}

test.skipIf(!hasMpirun)("4 ranks in two network namespaces run every collective over TCP", async ({ skip }) => {
  if (!connectMachines()) skip("network namespaces cannot be made here");
  const [first, second] = MACHINES;
  const folder = mkdtempSync(join(tmpdir(), "rt-network-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  // In place of ssh. The second machine gets a name of its own, or Open MPI would take the two for one.
  const remoteShell = join(folder, "remote-shell");
  const enter = `ip netns exec ${second.name} unshare --uts sh -c "hostname ${second.name}; $*"`;
  writeFileSync(remoteShell, `#!/bin/sh\nshift\nexec ${enter}\n`, { mode: 0o755 });
  const env = {
    ...LOCAL_JOB,
    OMPI_MCA_plm_rsh_agent: remoteShell,
    OMPI_MCA_btl: "self,tcp",
    OMPI_MCA_btl_tcp_if_include: "cable",
    OMPI_MCA_oob_tcp_if_include: "cable",
  };
  const launch = `ip netns exec ${first.name} mpirun --host ${first.address}:2,${second.address}:2`.split(" ");

  expectEveryRankRight(await runProcess([...launch, ...rankScript("every-collective.mjs")], { env }), 4);
  const [cable] = JSON.parse(ip(`-n ${second.name} -json -stats link show cable`)) as {
    stats64: { rx: { bytes: number } };
  }[];
  expect(cable.stats64.rx.bytes).toBeGreaterThan(10 * 2 ** 20);
});
