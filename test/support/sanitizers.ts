import { execFileSync } from "node:child_process";
import { join } from "node:path";

export type Variant = "plain" | "asan" | "tsan";

/** With RT_TEST_SANITIZERS=1, tests also run the addons that `tools/build-variants asan tsan` makes. */
export const VARIANTS: readonly Variant[] = process.env.RT_TEST_SANITIZERS ? ["plain", "asan", "tsan"] : ["plain"];

// GCC 12's sanitizers guess the size of an addon's thread-local block from its address, and sometimes die of the guess.
const COMMON_OPTIONS = "intercept_tls_get_addr=0";

/** The environment of a Node that loads a variant. Node is not built with a sanitizer, so its library has to come first. */
export function sanitizerSettings(variant: Variant): Record<string, string> {
  if (variant === "plain") return {};
  return {
    RT_NATIVE_VARIANT: variant,
    LD_PRELOAD: execFileSync("c++", [`-print-file-name=lib${variant}.so`], { encoding: "utf8" }).trim(),
    // Node frees little at exit. rt's own statistics find the leaks that matter.
    ASAN_OPTIONS: `${COMMON_OPTIONS} detect_leaks=0`,
    // ignore_noninstrumented_modules would also hide the addons' races through memcpy, memset and free.
    TSAN_OPTIONS: `${COMMON_OPTIONS} suppressions="${join(import.meta.dirname, "tsan-suppressions.txt")}"`,
  };
}
