import { delimiter, join } from "node:path";
import usual from "../../vitest.config.mjs";

// Vitest itself stays native, and starts its workers under qemu.
const bin = join(import.meta.dirname, "bin");
process.execPath = join(bin, "node");
process.env.PATH = `${bin}${delimiter}${process.env.PATH}`;

export default {
  ...usual,
  root: join(import.meta.dirname, "../.."),
  test: {
    ...usual.test,
    include: [
      "packages/{base,formats,hal,io}/test/**/*.test.ts",
      "packages/runtime/test/*.test.ts",
      "packages/driver-cpu/test/!(pool-races).test.ts",
      "test/safety/reported-crashes.test.ts",
      "packages/tools/test/crashes.test.ts",
    ],
    testTimeout: 600_000,
  },
};
