// Builds the addon of the package in the current folder. RT_NATIVE_VARIANT=asan or tsan builds a sanitized copy beside it.
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);
const SANITIZERS = { asan: "address,undefined", tsan: "thread" };
const variant = process.env.RT_NATIVE_VARIANT;
if (variant && !(variant in SANITIZERS)) {
  console.error(`RT_NATIVE_VARIANT must be one of ${Object.keys(SANITIZERS).join(", ")}, but is "${variant}"`);
  process.exit(2);
}

const definitions = {
  RT_PACKAGES: fileURLToPath(new URL("../packages", import.meta.url)),
  RT_NODE_ADDON_API: dirname(require.resolve("node-addon-api")),
  RT_NODE_API_HEADERS: require("node-api-headers").include_dir,
  RT_SANITIZE: variant ? SANITIZERS[variant] : "",
};
const cmakeJs = join(dirname(require.resolve("cmake-js/package.json")), "bin/cmake-js");
const args = [cmakeJs, "build", "--log-level=error", `--out=${variant ? `build-${variant}` : "build"}`];
for (const [name, value] of Object.entries(definitions)) args.push(`--CD${name}=${value}`);
process.exit(spawnSync(process.execPath, args, { stdio: "inherit" }).status ?? 1);
