import { unwind } from "../backtrace.ts";
import { Suspension } from "../host-module.ts";
import { allocateList, asList } from "../list.ts";
import { descend, descendSync } from "../segments.ts";
import { tooDeep } from "../invocation.ts";
import * as bits from "./bits.ts";
import * as buffers from "./buffers.ts";
import * as floats from "./floats.ts";
import * as integers from "./integers.ts";
import * as references from "./references.ts";
import * as results from "./results.ts";

/** All that generated code can use, by the names that it uses. */
export const SUPPORT: Readonly<Record<string, unknown>> = {
  ...bits,
  ...buffers,
  ...floats,
  ...integers,
  ...references,
  ...results,
  allocateList,
  asList,
  descend,
  descendSync,
  imul: Math.imul,
  Suspension,
  tooDeep,
  unwind,
};
