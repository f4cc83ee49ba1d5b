// What a module needs and lacks. It declares none of this, but its strings tell.
import { RtError } from "@rt/base";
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

function formatsOf(module: Module): string {
  const formats = inspectModule(module)
    .embeddedRodata.map((bytes) => String.fromCharCode(...bytes.subarray(0, LONGEST_FORMAT)))
    .filter((text) => /^((embedded|system)-[\w-]+|[a-z]+-[a-z]+-fb(-\w+)?)$/.test(text));
  return formats.join(", ") || "of another machine";
}

function explainFormats(error: RtError, module: Module, [{ driver }]: readonly HalDevice[]): RtError {
  return error.withContext(
    `it has kernels in the format ${formatsOf(module)}, but ${driver.info.uri} runs ` +
      `${driver.executableFormats.join(", ")}; compile it for this machine`,
  );
}

/** Whether the module's own code raised the error, as its search for a device or an executable does. */
function isFromProgram({ backtrace }: RtError): boolean {
  return backtrace[0]?.offset !== undefined;
}

function isInline({ imports }: Module): boolean {
  return imports.some(({ name }) => name.startsWith("hal_loader."));
}

/** Adds what `module` needs to an error that comes of its lacking that. Gives any other error as it is. */
export function explainNeeds(error: RtError, module: Module, devices: readonly HalDevice[]): RtError {
  if (!isFromProgram(error)) return error.code === "INCOMPATIBLE" ? explainFeatures(error, module, devices) : error;
  return error.code === "UNAVAILABLE" && isInline(module) ? explainFormats(error, module, devices) : error;
}

/** The codes with which initializers report a missing device or executable. A model's assertions have another. */
const DEVICE_CODES = ["NOT_FOUND", "INCOMPATIBLE", "UNAVAILABLE"];

/** For an error of the initializers. A module says at length which device it lacks, but not what it was offered. */
export function explainDevices(error: RtError, module: Module, devices: readonly HalDevice[]): RtError {
  const usesDevices = module.imports.some(({ name }) => name === "hal.devices.get");
  if (!usesDevices || !isFromProgram(error) || !DEVICE_CODES.includes(error.code)) return error;
  const offered = devices.map(({ driver }) => `${driver.info.uri} (runs ${driver.executableFormats.join(", ")})`);
  const message =
    "give the module each device that it was compiled for, or compile it for these; " +
    `it has kernels in the format ${formatsOf(module)}, and was given ${offered.length === 1 ? "one device" : `${offered.length} devices`}: ${offered.join(", ")}`;
  return new RtError(error.code, `${message}; the compiled program says: ${error.message}`, error);
}
