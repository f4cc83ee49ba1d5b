// Formats the C and C++ files, or with --check only reports those that need it.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";

const listed = execFileSync("git", ["ls-files", "-co", "--exclude-standard", "*.c", "*.cc", "*.h", "*.cuh"], {
  encoding: "utf8",
});
const mode = process.argv.includes("--check") ? ["--dry-run", "--Werror"] : ["-i"];
const { status, error } = spawnSync("clang-format", [...mode, ...listed.split("\n").filter(existsSync)], {
  stdio: "inherit",
});
if (error) console.error("clang-format is missing. On Debian: apt-get install clang-format");
process.exit(status ?? 1);
