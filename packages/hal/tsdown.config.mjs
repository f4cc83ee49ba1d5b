import { ONE_CHUNK, packageBuild } from "../../tools/tsdown.base.mjs";

/** The suite is built apart, on the built main entry, so that applications load none of it. */
const useBuiltEntry = {
  name: "use-built-entry",
  resolveId: { order: "pre", handler: (id) => (id === "../index.ts" ? { id: "./index.cjs", external: true } : null) },
};

export default [
  packageBuild({ index: "src/index.ts", internal: "src/internal.ts", driver: "src/driver-kit.ts" }, ONE_CHUNK),
  packageBuild({ conformance: "src/conformance/index.ts" }, { plugins: [useBuiltEntry] }),
];
