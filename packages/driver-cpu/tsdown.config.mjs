import { packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild({
  index: "src/index.ts",
  "imports-worker": "src/imports/worker.ts",
  modules: "src/modules.ts",
  vmvx: "src/vmvx/load.ts",
  "vmvx-worker": "src/vmvx/worker.ts",
});
