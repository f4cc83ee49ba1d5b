import { packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild({ index: "src/index.ts", "build-worker": "src/models/worker.ts" });
