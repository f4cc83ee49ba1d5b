#!/usr/bin/env node
// Committed, so that the package manager can link it before the first build.
"use strict";
const { join } = require("node:path");

const program = join(__dirname, "..", "dist", "main.cjs");
if (require("node:fs").existsSync(program)) {
  require(program);
} else {
  console.error('rt is not built yet; run "pnpm build" in its repository');
  process.exitCode = 1;
}
