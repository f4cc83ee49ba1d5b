// Writes a tarball of each built package into a folder, ready for `npm publish`.
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { stageAll } from "./stage.ts";
import { ROOT } from "./workspace.ts";

const target = resolve(process.argv[2] ?? join(ROOT, "dist/packed"));
mkdirSync(target, { recursive: true });
const folders = stageAll(join(target, "staged"));
execFileSync("npm", ["pack", "--loglevel=error", ...folders], { cwd: target, stdio: "inherit" });
