import { packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild({
  index: "src/index.ts",
  "imports-worker": "src/imports/worker.ts",
  internal: "src/internal.ts",
  vmvx: "src/vmvx/load.ts",
  "vmvx-worker": "src/vmvx/worker.ts",
});
