import { createRequire } from "node:module";

/** A run with no .npy file and no parameters starts sooner without this package. */
export function loadIo(): typeof import("@rt/io") {
  return createRequire(import.meta.filename)("@rt/io");
}
