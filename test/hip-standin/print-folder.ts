// Builds the stand-in for use by hand, and prints its folder.
import type { Variant } from "../support/sanitizers.ts";
import { buildStandin } from "./build.ts";

console.log(await buildStandin(process.env.RT_NATIVE_VARIANT as Variant | undefined));
