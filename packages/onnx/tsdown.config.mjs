import { packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild(["src/internal.ts"]);
