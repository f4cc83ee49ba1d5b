import { defineConfig } from "vitest/config";

export default defineConfig({
  // Node 20 has no `using`, so the transformer lowers it.
  oxc: { target: "node20" },
  test: {
    include: ["packages/*/test/**/*.test.ts", "test/**/*.test.ts"],
    // Node itself loads the built packages, so that each exists once.
    server: { deps: { external: [/\/packages\/[^/]+\/dist\//] } },
    execArgv: ["--expose-gc"],
    // onnxruntime-node, the peer, would otherwise report to its makers.
    env: { ORT_DISABLE_TELEMETRY: "1" },
    // Most tests wait for a child process.
    maxWorkers: "100%",
    testTimeout: 120_000,
    hookTimeout: 600_000,
  },
});
