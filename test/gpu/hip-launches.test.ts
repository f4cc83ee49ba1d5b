import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import type { Launch } from "../hip-standin/log.ts";
import { peerTool } from "../support/toolchain.ts";
import { flagsFor, TOY_LLAMA, TOY_LLAMA_TP2, TP8_MLP } from "./hip-support/cases.ts";
import { RT } from "../support/run-process.ts";
import { expectClean, runOnStandin } from "./hip-support/standin.ts";

const COMPILE_TIME = 600_000;

function sorted(launches: readonly Launch[]): string[] {
  return launches.map((launch) => JSON.stringify({ ...launch, inGraph: undefined })).sort();
}

for (const hipCase of [TP8_MLP, TOY_LLAMA, TOY_LLAMA_TP2]) {
  describe.skipIf(!existsSync(hipCase.folder))(hipCase.name, { timeout: COMPILE_TIME }, () => {
    const run = async (...command: string[]) =>
      runOnStandin([...command, ...(await flagsFor(hipCase))], { cwd: hipCase.folder });

    test("launches the same kernels on each device as IREE does", async () => {
      const peer = await run(await peerTool("iree-run-module"), "--hip_use_streams=true");
      expect(peer.status, peer.output).toBe(0);
      expect(new Set(peer.log.launches.map(({ device }) => device)).size).toBe(hipCase.deviceNames.length);
      const ours = await run(RT, "run");
      expectClean(ours);
      expect(sorted(ours.log.launches)).toEqual(sorted(peer.log.launches));
    });

    test("replays as graphs exactly what it launches on streams by default", async () => {
      const repeated = [RT, "benchmark", "--benchmark_min_time=5x"];
      const [graphs, streams] = [await run(...repeated, "--hip_use_streams=false"), await run(...repeated)];
      expectClean(graphs);
      expectClean(streams);
      expect(graphs.log.launches.some(({ inGraph }) => inGraph)).toBe(true);
      expect(streams.log.launches.some(({ inGraph }) => inGraph)).toBe(false);
      expect(sorted(graphs.log.launches)).toEqual(sorted(streams.log.launches));
    });
  });
}
