// Makes the repository's own package, for an install from a git URL: every package in one, under the name `rt`.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stageAll } from "./stage.ts";
import { PACKAGES, ROOT } from "./workspace.ts";

const bundle = join(ROOT, "dist/bundle");
stageAll(join(bundle, "node_modules"));
for (const { manifest } of PACKAGES) {
  const subpaths = Object.keys(manifest.exports ?? {}).filter(
    (each) => !["./internal", "./package.json"].includes(each),
  );
  for (const specifier of subpaths.map((each) => join(manifest.name, each))) {
    const entry = join(bundle, specifier.replace("@rt/", ""));
    mkdirSync(dirname(entry), { recursive: true });
    writeFileSync(`${entry}.cjs`, `module.exports = require("${specifier}");\n`);
    writeFileSync(`${entry}.d.cts`, `export * from "${specifier}";\n`);
  }
}
writeFileSync(join(bundle, "command.cjs"), '#!/usr/bin/env node\nrequire("./node_modules/@rt/tools/bin/rt.cjs");\n');
