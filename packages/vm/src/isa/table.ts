import { CONTROL_OPERATIONS } from "./control.ts";
import { FLOAT_OPERATIONS } from "./float.ts";
import { INTEGER_OPERATIONS } from "./integer.ts";
import type { Operation } from "./operation.ts";
import { REFERENCE_OPERATIONS } from "./reference.ts";
import { SCALAR_OPERATIONS } from "./scalar.ts";

/** Every instruction, by its code. Decoding, verifying, disassembly and translation all work from this. */
export const OPERATIONS: ReadonlyMap<number, Operation> = new Map(
  [CONTROL_OPERATIONS, INTEGER_OPERATIONS, FLOAT_OPERATIONS, SCALAR_OPERATIONS, REFERENCE_OPERATIONS]
    .flat()
    .map((operation) => [operation.code, operation]),
);

/** Before this bytecode version, the arguments of an import stay in their registers even if they are marked to move. */
export const FIRST_VERSION_TO_MOVE_INTO_IMPORTS = 16;

/** Before this one, some compilers put a 32-bit argument in the slot that aligning a 64-bit one left free. */
export const FIRST_VERSION_WITH_ORDERED_ARGUMENTS = 16;
