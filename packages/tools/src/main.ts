import { useCodeCache } from "./code-cache.ts";

useCodeCache();
void import("./cli.ts");
