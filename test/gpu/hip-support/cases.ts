import { readFileSync } from "node:fs";
import { join } from "node:path";
import { compileFixture, MODEL_CASES } from "../../support/toolchain.ts";
import { ROOT } from "../../support/run-process.ts";

export interface HipCase {
  readonly name: string;
  readonly folder: string;
  /** What the module calls each device. */
  readonly deviceNames: readonly string[];
}

function toyModel(name: string, deviceNames: string[]): HipCase {
  return { name, folder: join(MODEL_CASES, name), deviceNames };
}

export const TOY_LLAMA: HipCase = toyModel("toy_llama", ["hip"]);
export const TOY_LLAMA_TP2: HipCase = toyModel("toy_llama_tp2", ["hip[0]", "hip[1]"]);
export const TP8_MLP: HipCase = {
  name: "tp8_mlp",
  folder: join(ROOT, "test/cases/programs/tp8_mlp"),
  deviceNames: Array.from({ length: 8 }, (_, index) => `d${index}=hip[${index}]`),
};

export function compileForHip({ folder, deviceNames }: HipCase): Promise<string> {
  const devices = deviceNames.map((name) => `--iree-hal-target-device=${name}`);
  return compileFixture(join(folder, "model.mlir"), [...devices, "--iree-rocm-target=gfx942"]);
}

/** The flags that run it from its folder. No kernel runs, so they expect no values. */
export async function flagsFor(hipCase: HipCase): Promise<string[]> {
  const own = readFileSync(join(hipCase.folder, "run.flags"), "utf8").split("\n");
  return [
    `--module=${await compileForHip(hipCase)}`,
    ...hipCase.deviceNames.map((_, index) => `--device=hip://${index}`),
    ...own.filter((flag) => /^--(function|input|parameters)=/.test(flag)),
  ];
}
