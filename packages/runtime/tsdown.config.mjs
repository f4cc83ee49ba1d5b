import { packageBuild } from "../../tools/tsdown.base.mjs";

/** An ES module has no `__dirname`, so this has been bundled into one. The first `require` would fail with no advice. */
const banner = `if (typeof __dirname === "undefined") throw new Error('rt has native code, so it cannot be bundled; keep "@rt/*" external, as --external:@rt/* does in esbuild, and install those packages beside the bundle');`;

export default packageBuild(["src/index.ts"], { banner: { js: banner } });
