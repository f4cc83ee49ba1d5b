import { readFileSync } from "node:fs";
import http, { type IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { unescape } from "node:querystring";
import { pipeline } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { RtError } from "@rt/base";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { trustedCertificates } from "./certificates.ts";
import { type PipSettings, proxyFor } from "./pip-settings.ts";

const MAX_REDIRECTS = 10;
const MAX_WAIT_MS = 120_000;
/** Some servers compress unasked. */
const DECODERS = new Map([
  ["gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);
const PASSING_FAULTS = new Set(["ECONNRESET", "ETIMEDOUT", "EPIPE", "EAI_AGAIN", "DEADLINE_EXCEEDED", "UNAVAILABLE"]);

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** A location as messages show it. A token may stand in the user's place, so both parts go. */
export function withoutCredentials(location: string | URL): string {
  return String(location).replace(/\/\/\S*@/, "//");
}

/** `link` as seen from `page`. Credentials follow it only to the same server. */
export function resolveLink(link: string, page: URL): URL {
  const url = new URL(link, page);
  if (url.origin === page.origin && !url.username)
    Object.assign(url, { username: page.username, password: page.password });
  return url;
}

/** Node fails on a `%` that starts no escape, which pip takes as itself. */
function withEscapedCredentials(location: string | URL): URL {
  const url = new URL(location);
  const [username, password] = [url.username, url.password].map((part) => encodeURIComponent(unescape(part)));
  return Object.assign(url, { username, password });
}

function requestOptions(url: URL, settings: PipSettings, from: number, signal: AbortSignal): RequestOptions {
  const secure = url.protocol === "https:";
  const identity = settings.clientCert ? readFileSync(settings.clientCert) : undefined;
  const proxy = proxyFor(url, settings);
  const ca = secure || proxy?.startsWith("https:") ? trustedCertificates(settings.cert) : undefined;
  const trusted = settings.trustedHosts.some((host) => host === url.host || host === url.hostname);
  const ProxyAgent = secure ? HttpsProxyAgent : HttpProxyAgent;
  return {
    ca,
    cert: identity,
    key: identity,
    ...(trusted ? { rejectUnauthorized: false } : {}),
    agent: proxy ? new ProxyAgent(withEscapedCredentials(proxy), { ca, signal }) : false,
    headers: {
      "user-agent": "rt",
      accept: "application/vnd.pypi.simple.v1+json, text/html;q=0.5, */*;q=0.1",
      ...(from > 0 ? { range: `bytes=${from}-` } : {}),
    },
    signal,
  };
}

function request(url: URL, settings: PipSettings, from: number, signal: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const client = url.protocol === "https:" ? https : http;
    client.get(withEscapedCredentials(url), requestOptions(url, settings, from, signal), resolve).on("error", reject);
  });
}

/** The server is busy, and may have said for how long. */
class BusyError extends RtError {
  readonly waitMs: number;

  constructor(message: string, retryAfter: string = "") {
    super("UNAVAILABLE", message);
    this.waitMs = (/^\d+$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now()) || 0;
  }
}

function statusError({ statusCode = 0, statusMessage, headers }: IncomingMessage): RtError {
  const answer = `the server answered ${statusCode} ${statusMessage}`;
  if ([401, 403, 407].includes(statusCode))
    return new RtError("PERMISSION_DENIED", `${answer} (check the credentials)`);
  if (statusCode >= 500 || statusCode === 429) return new BusyError(answer, headers["retry-after"]);
  return new RtError("NOT_FOUND", answer);
}

export interface Body {
  /** After redirects. */
  readonly url: URL;
  /** Where in the file the chunks start. */
  readonly offset: number;
  /** Of the whole file, where the server gave it and its bytes are not compressed. */
  readonly size?: number;
  readonly chunks: AsyncIterable<Buffer>;
}

async function getOnce<T>(
  start: URL,
  settings: PipSettings,
  from: number,
  signal: AbortSignal | undefined,
  consume: (body: Body) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const stop = (): void => controller.abort(signal?.reason);
  const silence = new RtError("DEADLINE_EXCEEDED", `no answer for ${settings.timeoutSeconds} s (pip's timeout)`);
  const timer = setTimeout(
    () => controller.abort(silence),
    Math.min(settings.timeoutSeconds * 1000 || Infinity, 2 ** 31 - 1),
  );
  async function* watched(response: IncomingMessage): AsyncIterable<Buffer> {
    for await (const chunk of response) {
      timer.refresh();
      yield chunk as Buffer;
    }
  }
  signal?.addEventListener("abort", stop);
  try {
    signal?.throwIfAborted();
    for (let url = start, hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const response = await request(url, settings, from, controller.signal);
      const {
        location,
        "content-length": length,
        "content-range": range,
        "content-encoding": encoding,
      } = response.headers;
      const resumed = response.statusCode === 206 && range?.startsWith(`bytes ${from}-`);
      if (response.statusCode === 200 || resumed) {
        const decoder = DECODERS.get(encoding ?? "")?.();
        const offset = resumed ? from : 0;
        // The callback is idle because a failure also destroys the decoder, whose reader then throws.
        const chunks = decoder ? pipeline(watched(response), decoder, () => {}) : watched(response);
        return await consume({ url, offset, size: decoder || !length ? undefined : offset + Number(length), chunks });
      }
      response.destroy();
      if (!location) throw statusError(response);
      url = resolveLink(location, url);
      timer.refresh();
    }
    throw new RtError("NOT_FOUND", `more than ${MAX_REDIRECTS} redirects`);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
}

/**
 * Has `consume` read a URL, and tries again after a fault that may pass. `received` says how many bytes need not come
 * again. An attempt that adds to those does not count against pip's retries.
 */
export async function get<T>(
  url: URL,
  settings: PipSettings,
  signal: AbortSignal | undefined,
  consume: (body: Body) => Promise<T>,
  received: () => number = () => 0,
): Promise<T> {
  for (let failures = 0, farthest = 0; ; failures++) {
    try {
      return await getOnce(url, settings, received(), signal, consume);
    } catch (error) {
      if (received() > farthest) [failures, farthest] = [0, received()];
      if (failures >= settings.retries || !PASSING_FAULTS.has(errorCode(error) ?? "")) throw error;
      const asked = error instanceof BusyError ? Math.min(error.waitMs, MAX_WAIT_MS) : 0;
      await sleep(Math.max(Math.min(125 * 2 ** failures, 4000), asked), undefined, { signal });
    }
  }
}
