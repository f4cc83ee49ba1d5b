import { closeSync, openSync, readSync } from "node:fs";

const NAMING_LINE = /^(vendor_id|cpu family|model|flags|CPU implementer|CPU part|Features)\s*:/;
let description: string | undefined;

/** This machine's CPU model and features. Code that is compiled for one description may not run under another. */
export function describeHostCpu(): string {
  if (description !== undefined) return description;
  // The first processor is enough, and reading all of a large machine's is slow.
  const head = Buffer.alloc(16384);
  const file = openSync("/proc/cpuinfo", "r");
  try {
    const [first] = head.toString("latin1", 0, readSync(file, head)).split("\n\n");
    const lines = first.split("\n").filter((line) => NAMING_LINE.test(line));
    return (description = [process.arch, ...lines].join("\n"));
  } finally {
    closeSync(file);
  }
}
