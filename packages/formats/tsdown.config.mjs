import { packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild(["src/index.ts", "src/elements.ts", "src/internal.ts"], {
  // Bundled, with its licence, because it is an ES module, which Node cannot require before 20.19.
  deps: { onlyBundle: ["@exodus/bytes"] },
  copy: { from: "node_modules/@exodus/bytes/LICENSE", to: "dist", rename: "exodus-bytes.LICENSE" },
});
