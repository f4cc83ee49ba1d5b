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
      "packages/{base,hal,io}/test/**/*.test.ts",
      "test/{cpu,runtime}/*.test.ts",
      "test/safety/reported-crashes.test.ts",
      "test/tools/crashes.test.ts",
    ],
    testTimeout: 600_000,
  },
};
