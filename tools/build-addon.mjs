// Builds the addon of the package in the current folder. RT_NATIVE_VARIANT builds a variant beside it.
import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);
const VARIANTS = {
  asan: { RT_SANITIZE: "address,undefined" },
  tsan: { RT_SANITIZE: "thread" },
  arm64: { CMAKE_SYSTEM_NAME: "Linux", CMAKE_SYSTEM_PROCESSOR: "aarch64", CMAKE_CXX_COMPILER: "aarch64-linux-gnu-g++" },
};
const variant = process.env.RT_NATIVE_VARIANT;
if (variant && !Object.hasOwn(VARIANTS, variant)) {
  console.error(`RT_NATIVE_VARIANT must be one of ${Object.keys(VARIANTS).join(", ")}, but is "${variant}"`);
  process.exit(2);
}

const definitions = {
  RT_PACKAGES: fileURLToPath(new URL("../packages", import.meta.url)),
  RT_NODE_ADDON_API: dirname(require.resolve("node-addon-api")),
  RT_NODE_API_HEADERS: require("node-api-headers").include_dir,
  ...VARIANTS[variant],
};
const cmakeJs = join(dirname(require.resolve("cmake-js/package.json")), "bin/cmake-js");
const args = [cmakeJs, "build", "--log-level=error", `--out=${variant ? `build-${variant}` : "build"}`];
for (const [name, value] of Object.entries(definitions)) args.push(`--CD${name}=${value}`);
process.exit(spawnSync(process.execPath, args, { stdio: "inherit" }).status ?? 1);
