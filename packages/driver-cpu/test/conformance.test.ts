import { readFileSync } from "node:fs";
import { localSync, localTask } from "@rt/driver-cpu";
import { conformanceCases, type ConformanceTarget, KERNEL_SOURCE } from "@rt/hal/conformance";
import { describe, test } from "vitest";
import { ARCHITECTURE, compileFixture, CPU_FLAGS } from "../../../test/support/toolchain.ts";

const path = await compileFixture({ text: KERNEL_SOURCE }, [...CPU_FLAGS, "--compile-mode=hal-executable"]);
const executable = { format: `embedded-elf-${ARCHITECTURE}`, bytes: readFileSync(path) };

const targets: Record<string, ConformanceTarget> = {
  "local-sync": { driver: localSync, executable },
  "local-task": { driver: localTask, executable, options: { task_topology_group_count: 5 } },
};

describe.each(Object.entries(targets))("%s", (_, target) => {
  for (const { name, run } of conformanceCases) test(name, () => run(target));
});
