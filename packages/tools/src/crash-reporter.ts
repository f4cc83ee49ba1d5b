import { baseTable, type External, loadAddon } from "@rt/base/internal";
import { join } from "node:path";

interface ToolsAddon {
  install(base: External): void;
  setActivity(text: string): void;
}

let addon: ToolsAddon | undefined;

/** From now on, a fatal signal is reported as having come "while `activity`". */
export function reportCrashesWhile(activity: string): void {
  addon ??= loadAddon<ToolsAddon>(join(import.meta.dirname, ".."), "rt_tools");
  addon.setActivity(activity);
  addon.install(baseTable);
}
