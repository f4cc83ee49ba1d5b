// What a module needs and lacks. It declares none of this, but its strings tell.
import type { RtError } from "@rt/base";
import type { HalDevice } from "@rt/hal/internal";
import type { Module } from "@rt/vm";
import { inspectModule } from "@rt/vm/internal";

const LONGEST_MESSAGE = 1 << 16;

function matchesIn(module: Module, pattern: RegExp): string[] {
  const texts = inspectModule(module).rodata.map(({ embedded }) =>
    embedded && embedded.length <= LONGEST_MESSAGE ? Buffer.from(embedded).toString("latin1") : "",
  );
  return [...new Set(texts.flatMap((text) => Array.from(text.matchAll(pattern), (match) => match[1])))];
}

/** The compiler writes its whole target into the message for a missing device. */
function explainFeatures(error: RtError, module: Module, devices: readonly HalDevice[]): RtError {
  const listed = matchesIn(module, /\bcpu_features = "([^"]*)"/g).flatMap((list) => list.split(","));
  const enabled = new Set(listed.filter((item) => item.startsWith("+")).map((item) => item.slice(1)));
  const lacking = [...enabled].filter((name) => devices.some((device) => device.query("hal.cpu", name) === 0));
  if (lacking.length === 0) return error;
  const cpus = matchesIn(module, /\bcpu = "([^"]+)"/g).join(" and ") || "a CPU";
  return error.withContext(`the module was compiled for ${cpus} with ${lacking.join(", ")}, which this CPU lacks`);
}

function explainFormats(error: RtError, module: Module, [device]: readonly HalDevice[]): RtError {
  const formats = matchesIn(module, /^((?:embedded|system|static|vmvx)-[\w-]+)$/g).join(", ");
  return error.withContext(
    `it has kernels in the format ${formats || "of another machine"}, but ${device.driver.info.uri} runs ` +
      `${device.driver.executableFormats.join(", ")}; compile it for this machine`,
  );
}

/** Adds what `module` needs to an error that comes of its lacking that. Gives any other error as it is. */
export function explainNeeds(error: RtError, module: Module, devices: readonly HalDevice[]): RtError {
  const isIllegal = error.code === "INCOMPATIBLE" && error.message.includes("illegal instruction");
  if (isIllegal) return explainFeatures(error, module, devices);
  const isInlineRefusal = error.message.startsWith("none of the executable binaries");
  return isInlineRefusal ? explainFormats(error, module, devices) : error;
}
