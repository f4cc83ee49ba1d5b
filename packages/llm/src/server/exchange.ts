// One request and its response: JSON in, and JSON or server-sent events out.
import { setMaxListeners } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { decodeText } from "@rt/formats/internal";
import { ApiError } from "./errors.ts";

export class Exchange {
  readonly startedAt: number = performance.now();
  readonly #controller = new AbortController();
  /** Aborts once the client has left, or has had its answer. */
  readonly signal: AbortSignal = this.#controller.signal;

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
  ) {
    // Each choice of an answer listens.
    setMaxListeners(0, this.signal);
    // A response that waits behind another on its connection does not hear of that closing.
    const { socket } = request;
    const end = (): void => {
      socket.off("close", end);
      this.#controller.abort();
    };
    response.once("close", end);
    socket.setMaxListeners(0).once("close", end);
  }

  /** Past the limit it keeps nothing, but leaves the connection open, so that the client can read the refusal. */
  async readJson(limit: number): Promise<unknown> {
    const body = await new Promise<Buffer>((resolve, reject) => {
      const refuse = (): void =>
        reject(new ApiError(413, "request_too_large", `the body is over the limit of ${limit} bytes`));
      if (Number(this.request.headers["content-length"]) > limit) return refuse();
      const chunks: Buffer[] = [];
      let length = 0;
      this.request.on("data", (chunk: Buffer) => ((length += chunk.length) > limit ? refuse() : chunks.push(chunk)));
      this.request.once("end", () => resolve(Buffer.concat(chunks))).once("error", reject);
    });
    try {
      return JSON.parse(decodeText(body));
    } catch (error) {
      throw new ApiError(400, "invalid_json", `the body is not JSON: ${(error as Error).message}`);
    }
  }

  send(text: string, type: string, status: number = 200): void {
    this.response.writeHead(status, { "content-type": type, "content-length": Buffer.byteLength(text) }).end(text);
  }

  sendJson(value: unknown, status?: number): void {
    this.send(JSON.stringify(value), "application/json", status);
  }

  /** The context limits an answer, so what a slow client leaves unread is limited too. */
  sendEvent(value: unknown): void {
    const { response } = this;
    // One choice may fail while others have tokens ready.
    if (response.writableEnded) return;
    if (!response.headersSent)
      response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-cache" });
    response.write(`data: ${JSON.stringify(value)}\n\n`);
  }

  endEvents(): void {
    this.response.end("data: [DONE]\n\n");
  }

  fail(error: ApiError): void {
    if (this.response.writableEnded) return;
    if (!this.response.headersSent) return this.sendJson(error, error.status);
    this.sendEvent(error);
    this.response.end();
  }
}
