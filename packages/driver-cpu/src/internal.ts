// The import modules of programs that were compiled for the inline execution models.
import { RtError } from "@rt/base";
import { requireViews } from "@rt/base/internal";
import { type HalDevice, type HalFunction, halModuleOver } from "@rt/hal/internal";
import type { HostModule } from "@rt/vm/kit";
import { inlineFunctions } from "./inline/hal-inline.ts";
import { loaderFunctions } from "./inline/hal-loader.ts";
import { vmvxModule } from "./vmvx/module.ts";

export type CpuModuleOptions = Parameters<typeof halModuleOver>[1];

/** `vmvx`, `hal_inline` and `hal_loader`. `device` is borrowed, and each context then holds it. */
export function cpuModules(device: HalDevice, options: CpuModuleOptions = {}): HostModule[] {
  if (!device.sharesHostMemory) {
    const message = `a module for an inline execution model runs on the CPU, but its device is ${device.driver.info.uri}`;
    throw new RtError("INCOMPATIBLE", `${message}; load it on local-sync or local-task`);
  }
  requireViews("an inline program", "compile it for the default execution model");
  // The inline modules keep the same state as the module `hal`, so they borrow its `createState`.
  const hal = halModuleOver(() => [device], options);
  const named = (name: string, version: number, functions: readonly HalFunction[]): HostModule =>
    ({ ...hal, name, version, functions }) as HostModule;
  return [vmvxModule, named("hal_inline", 0, inlineFunctions), named("hal_loader", 1, loaderFunctions)];
}
