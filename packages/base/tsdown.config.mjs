import { ONE_CHUNK, packageBuild } from "../../tools/tsdown.base.mjs";

export default packageBuild(["src/index.ts", "src/internal.ts", "src/kit.ts"], ONE_CHUNK);
