import { readdirSync, readFileSync, statSync } from "node:fs";
import http, { type IncomingMessage } from "node:http";
import https, { type RequestOptions } from "node:https";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { RtError } from "@rt/base";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";
import { type PipSettings, proxyFor } from "./pip-settings.ts";

const MOST_REDIRECTS = 10;
const PASSING_FAULTS = new Set(["ECONNRESET", "ETIMEDOUT", "EPIPE", "EAI_AGAIN", "DEADLINE_EXCEEDED", "UNAVAILABLE"]);

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** A location as messages show it. A token may stand in the user's place, so both parts go. */
export function withoutCredentials(location: string | URL): string {
  return String(location).replace(/\/\/[^/]*@/, "//");
}

/** `link` as seen from `page`. Credentials follow it only to the same server. */
export function resolveLink(link: string, page: URL): URL {
  const url = new URL(link, page);
  if (url.origin === page.origin && !url.username)
    Object.assign(url, { username: page.username, password: page.password });
  return url;
}

function readCertificates(path: string): Buffer[] {
  const files = statSync(path).isDirectory() ? readdirSync(path).map((name) => join(path, name)) : [path];
  return files.filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile()).map((file) => readFileSync(file));
}

function requestOptions(url: URL, settings: PipSettings, signal: AbortSignal): RequestOptions {
  const secure = url.protocol === "https:";
  const identity = settings.clientCert ? readFileSync(settings.clientCert) : undefined;
  const ca = secure && settings.cert ? readCertificates(settings.cert) : undefined;
  const trusted = settings.trustedHosts.some((host) => host === url.host || host === url.hostname);
  const proxy = proxyFor(url, settings);
  const ProxyAgent = secure ? HttpsProxyAgent : HttpProxyAgent;
  return {
    ca,
    cert: identity,
    key: identity,
    ...(trusted ? { rejectUnauthorized: false } : {}),
    agent: proxy ? new ProxyAgent(proxy, { ca, signal }) : false,
    headers: { "user-agent": "rt", accept: "application/vnd.pypi.simple.v1+json, text/html;q=0.5, */*;q=0.1" },
    signal,
  };
}

function request(url: URL, settings: PipSettings, signal: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const client = url.protocol === "https:" ? https : http;
    client.get(url, requestOptions(url, settings, signal), resolve).on("error", reject);
  });
}

function statusError({ statusCode = 0, statusMessage }: IncomingMessage): RtError {
  const answer = `the server answered ${statusCode} ${statusMessage}`;
  if ([401, 403, 407].includes(statusCode))
    return new RtError("PERMISSION_DENIED", `${answer} (check the credentials)`);
  return new RtError(statusCode >= 500 || statusCode === 429 ? "UNAVAILABLE" : "NOT_FOUND", answer);
}

export interface Body {
  /** After redirects. */
  readonly url: URL;
  readonly size?: number;
  readonly chunks: AsyncIterable<Buffer>;
}

async function getOnce<T>(
  start: URL,
  settings: PipSettings,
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
    for (let url = start, hops = 0; hops <= MOST_REDIRECTS; hops++) {
      const response = await request(url, settings, controller.signal);
      const { location, "content-length": length } = response.headers;
      if (response.statusCode === 200)
        return await consume({ url, size: Number(length) || undefined, chunks: watched(response) });
      response.destroy();
      if (!location) throw statusError(response);
      url = resolveLink(location, url);
      timer.refresh();
    }
    throw new RtError("NOT_FOUND", `more than ${MOST_REDIRECTS} redirects`);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
}

/** Has `consume` read a URL, and starts again after a fault that may pass. */
export async function get<T>(
  url: URL,
  settings: PipSettings,
  signal: AbortSignal | undefined,
  consume: (body: Body) => Promise<T>,
): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await getOnce(url, settings, signal, consume);
    } catch (error) {
      if (attempt >= settings.retries || !PASSING_FAULTS.has(errorCode(error) ?? "")) throw error;
      await sleep(Math.min(125 * 2 ** attempt, 4000), undefined, { signal });
    }
  }
}
