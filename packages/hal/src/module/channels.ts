import type { HalFunction } from "./state.ts";

export const channelFunctions: readonly HalFunction[] = [];
