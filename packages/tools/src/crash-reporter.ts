import { baseTable, type External, loadAddon } from "@rt/base/internal";
import { join } from "node:path";

interface ToolsAddon {
  reportCrashesWhile(activity: string): void;
}

let addon: ToolsAddon | undefined;

/** From now on, a fatal signal is reported as having come "while `activity`". */
export function reportCrashesWhile(activity: string): void {
  addon ??= loadAddon<{ initialize(base: External): ToolsAddon }>(
    join(import.meta.dirname, ".."),
    "rt_tools",
  ).initialize(baseTable);
  addon.reportCrashesWhile(activity);
}
