import { packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild(["src/index.ts"]);
