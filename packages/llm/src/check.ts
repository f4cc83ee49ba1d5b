// Checks of what users give.
import { RtError } from "@rt/base";
import { describe } from "@rt/base/internal";
import type { z } from "zod";

/** An error that names the field, or the limit, that a request is refused for. */
export class Refusal extends RtError {
  constructor(
    code: "INVALID_ARGUMENT" | "OUT_OF_RANGE" | "UNIMPLEMENTED",
    message: string,
    readonly field?: string,
  ) {
    super(code, message);
  }
}

/** `what` names the whole, as in `config.json`. */
export function check<Schema extends z.ZodType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const [{ path, message, input }] = result.error.issues;
  const field = path.length > 0 ? path.join(".") : undefined;
  const got = typeof input === "number" || typeof input === "string" ? ` (got ${describe(input)})` : "";
  throw new Refusal("INVALID_ARGUMENT", `${field ? `"${field}" of ` : ""}${what}: ${message}${got}`, field);
}

export function checkTokens(tokens: number[], vocabularySize: number, what: string): number[] {
  const wrong = tokens.findIndex((token) => !Number.isInteger(token) || token < 0 || token >= vocabularySize);
  if (wrong < 0) return tokens;
  const expected = `a whole number from 0 to ${vocabularySize - 1}`;
  throw new Refusal(
    "INVALID_ARGUMENT",
    `token ${wrong} of ${what} is ${describe(tokens[wrong])}, but must be ${expected}`,
  );
}
