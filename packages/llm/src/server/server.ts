import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { RtError } from "@rt/base";
import { z } from "zod";
import { check } from "../check.ts";
import { Api, type ApiOptions } from "./api.ts";
import { Exchange } from "./exchange.ts";

/** Longer than clients and load balancers keep an idle connection, so that none reuses one as it closes. */
const KEEP_ALIVE_MS = 75_000;

export interface ServerOptions extends ApiOptions {
  /** The default is 127.0.0.1, which only this machine reaches. */
  readonly host?: string;
  /** The default is 8000, and 0 takes a free one. */
  readonly port?: number;
}

export interface Server {
  /** As in `http://127.0.0.1:8000`. */
  readonly url: string;
  /** Takes no more requests, and waits for the answers under way. Once `signal` aborts, those are cut off. */
  close(options?: { readonly signal?: AbortSignal }): Promise<void>;
}

const [text, count, object] = [z.string().min(1), z.int().min(1), z.custom((value) => value instanceof Object)];
// A misspelt or empty `apiKey` or `host` would leave the server open.
const OPTIONS = z
  .strictObject({
    ...{
      engine: object,
      embedder: object,
      engineName: text,
      embedderName: text,
      checksNames: z.boolean(),
      onError: object,
    },
    ...{ host: text, port: z.int().min(0).max(65535), apiKey: text, maxBodyBytes: count, maxQueue: count },
  })
  .partial();

/** Serves OpenAI's API over HTTP, with /health and Prometheus's /metrics. */
export async function startServer(options: ServerOptions): Promise<Server> {
  check(OPTIONS, options, "the options");
  const { host = "127.0.0.1", port = 8000 } = options;
  const api = new Api(options);
  const open = new Set<Exchange>();
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    const exchange = new Exchange(request, response);
    open.add(exchange);
    exchange.signal.addEventListener("abort", () => {
      open.delete(exchange);
      if (api.isDraining && open.size === 0) server.closeAllConnections();
    });
    void api.handle(exchange);
  });
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    throw new RtError("UNAVAILABLE", `cannot listen on port ${port} of ${host}: ${(error as Error).message}`, {
      cause: error,
    });
  }
  // Such as running out of descriptors for a new connection.
  server.on("error", options.onError ?? console.error);

  const { address, family, port: bound } = server.address() as AddressInfo;
  return {
    url: `http://${family === "IPv6" ? `[${address}]` : address}:${bound}`,
    async close({ signal } = {}) {
      api.isDraining = true;
      const closed = new Promise((resolve) => server.close(resolve));
      const cutOff = (): void => server.closeAllConnections();
      if (open.size === 0 || signal?.aborted) cutOff();
      signal?.addEventListener("abort", cutOff);
      await closed;
      signal?.removeEventListener("abort", cutOff);
    },
  };
}
