import { packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild({ internal: "src/internal.ts" });
