// Packages that most runs do without. `require` spares them the start-up of Node's loader of ES modules.
import { createRequire } from "node:module";

export function loadIo(): typeof import("@rt/io") {
  return createRequire(import.meta.filename)("@rt/io");
}

export function loadCompilerBridge(): typeof import("@rt/compiler-bridge") &
  typeof import("@rt/compiler-bridge/internal") {
  const require = createRequire(import.meta.filename);
  return { ...require("@rt/compiler-bridge"), ...require("@rt/compiler-bridge/internal") };
}

export function loadFormats(): typeof import("@rt/formats") & typeof import("@rt/formats/internal") {
  const require = createRequire(import.meta.filename);
  return { ...require("@rt/formats"), ...require("@rt/formats/internal") };
}
