// Makes the repository's own package, for an install from a git URL: every package in one, under the name `rt`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stageAll } from "./stage.ts";
import { PACKAGES, ROOT } from "./workspace.ts";

const bundle = join(ROOT, "dist/bundle");
stageAll(join(bundle, "node_modules"));
for (const { manifest } of PACKAGES) {
  const entry = join(bundle, manifest.name.replace("@rt/", ""));
  writeFileSync(`${entry}.cjs`, `module.exports = require("${manifest.name}");\n`);
  writeFileSync(`${entry}.d.cts`, `export * from "${manifest.name}";\n`);
}
writeFileSync(join(bundle, "command.cjs"), '#!/usr/bin/env node\nrequire("./node_modules/@rt/tools/bin/rt.cjs");\n');
