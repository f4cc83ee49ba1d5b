import type { HostModule } from "@rt/vm/kit";
import { elementwiseFunctions } from "./elementwise.ts";
import { productFunctions } from "./mmt4d.ts";
import { tilingFunctions } from "./tiling.ts";

/** What the kernels of the `vmvx` back end import. */
export const vmvxModule: HostModule = {
  name: "vmvx",
  version: 0,
  functions: [...elementwiseFunctions, ...productFunctions, ...tilingFunctions],
  createState: () => undefined,
};
