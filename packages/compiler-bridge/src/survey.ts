// What in a program's source calls for flags of its own. The names that it looks for are plain text in MLIR bytecode too.
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { PACKAGE_FOLDER } from "./folders.ts";

const PROMISED_DEVICE = /promise<@(_*device_)(\d{1,3})\W/g;
/** Longer than any name, so that one which two chunks share is seen. */
const OVERLAP = 64;

export const WRITE_IN_PLACE_FLAG: string = `--iree-preprocessing-transform-spec-filename=${join(PACKAGE_FOLDER, "transforms/write-in-place.mlir")}`;

export interface Survey {
  /** The devices that it numbers, as iree-turbine does with `@__device_0`. */
  devices?: { readonly prefix: string; readonly count: number };
  /** Whether a function writes to the buffer of an argument. */
  overwritesArguments: boolean;
  mayUseF64: boolean;
  mayUseF8: boolean;
}

export async function surveySource(path: string): Promise<Survey> {
  const survey: Survey = { overwritesArguments: false, mayUseF64: false, mayUseF8: false };
  let text = "";
  for await (const chunk of createReadStream(path, { encoding: "latin1", highWaterMark: 1 << 20 })) {
    text = text.slice(-OVERLAP) + (chunk as string);
    survey.overwritesArguments ||= text.includes("overwrite.tensor.contents") || text.includes("tensor.alias");
    // Bytecode numbers its types.
    survey.mayUseF64 ||= text.includes("f64") || text.startsWith("ML\xefR");
    survey.mayUseF8 ||= text.includes("f8E") || text.startsWith("ML\xefR");
    for (const [, prefix, index] of text.matchAll(PROMISED_DEVICE)) {
      if (Number(index) >= (survey.devices?.count ?? 0)) survey.devices = { prefix, count: Number(index) + 1 };
    }
  }
  return survey;
}
