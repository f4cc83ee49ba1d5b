// Failures, as OpenAI's API reports them.
import { RtError } from "@rt/base";
import { Refusal } from "../check.ts";

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string | null,
    message: string,
    readonly param: string | null = null,
  ) {
    super(message);
  }

  toJSON(): object {
    const { status, message, param, code } = this;
    const type = status >= 500 ? "server_error" : status === 429 ? "rate_limit_error" : "invalid_request_error";
    return { error: { message, type, param, code } };
  }
}

const REFUSAL_CODES: Readonly<Record<string, string>> = {
  OUT_OF_RANGE: "context_length_exceeded",
  UNIMPLEMENTED: "unsupported_parameter",
};

/** Only a refusal is the client's fault. The message of another failure may name the server's files, so it stays there. */
export function toApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  if (error instanceof Refusal)
    return new ApiError(400, REFUSAL_CODES[error.code] ?? "invalid_value", error.message, error.field);
  return new ApiError(500, error instanceof RtError ? error.code.toLowerCase() : null, "the server failed to answer");
}
