import { packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild({
  index: "src/index.ts",
  internal: "src/internal.ts",
  "import-worker": "src/onnx/worker.ts",
});
