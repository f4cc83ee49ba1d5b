// What a module needs and lacks. It declares none of this, but its strings tell.
import type { RtError } from "@rt/base";
import type { HalDevice } from "@rt/hal/internal";
import type { Module } from "@rt/vm";
import { inspectModule } from "@rt/vm/internal";

const LONGEST_TARGET = 1 << 13;
const LONGEST_FORMAT = 64;

/** The compiler writes each whole target into the message for a missing device. */
function cpuTargetsOf(module: Module): { cpu: string; features: string[] }[] {
  const { buffer, byteOffset, length } = inspectModule(module).flatbuffer;
  const bytes = Buffer.from(buffer, byteOffset, length);
  const targets = [];
  for (let at = bytes.indexOf('cpu = "'); at >= 0; at = bytes.indexOf('cpu = "', at + 1)) {
    const match = /^cpu = "([\w.-]*)", cpu_features = "([\w.,+-]*)"/.exec(
      bytes.toString("latin1", at, at + LONGEST_TARGET),
    );
    if (match) targets.push({ cpu: match[1], features: match[2].match(/(?<=\+)[\w.-]+/g) ?? [] });
  }
  return targets;
}

function explainFeatures(error: RtError, module: Module, devices: readonly HalDevice[]): RtError {
  for (const { cpu, features } of cpuTargetsOf(module)) {
    const lacking = features.filter((name) => devices.some((device) => device.query("hal.cpu", name) === 0));
    if (lacking.length === 0) continue;
    return error.withContext(`it was compiled for ${cpu || "a CPU"} with ${lacking.join(", ")}, which this CPU lacks`);
  }
  return error;
}

function explainFormats(error: RtError, module: Module, [{ driver }]: readonly HalDevice[]): RtError {
  const formats = inspectModule(module)
    .rodata.map(({ embedded }) => String.fromCharCode(...(embedded?.subarray(0, LONGEST_FORMAT) ?? [])))
    .filter((text) => /^(embedded|system|vmvx)-[\w-]+$/.test(text));
  return error.withContext(
    `it has kernels in the format ${formats.join(", ") || "of another machine"}, but ${driver.info.uri} runs ` +
      `${driver.executableFormats.join(", ")}; compile it for this machine`,
  );
}

/** Adds what `module` needs to an error that comes of its lacking that. Gives any other error as it is. */
export function explainNeeds(error: RtError, module: Module, devices: readonly HalDevice[]): RtError {
  const isIllegal = error.code === "INCOMPATIBLE" && error.message.includes("illegal instruction");
  if (isIllegal) return explainFeatures(error, module, devices);
  const isInlineRefusal = error.message.startsWith("none of the executable binaries");
  return isInlineRefusal ? explainFormats(error, module, devices) : error;
}
