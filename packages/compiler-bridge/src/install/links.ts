import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { unescape } from "node:querystring";
import { buffer } from "node:stream/consumers";
import { fileURLToPath, pathToFileURL } from "node:url";
import { decodeHTMLAttribute } from "entities";
import { get, resolveLink } from "./http.ts";
import type { PipSettings } from "./pip-settings.ts";

export function fileNameOf(url: URL): string {
  return unescape(url.pathname.slice(url.pathname.lastIndexOf("/") + 1));
}

/** Reads an index page in either of its forms, JSON or HTML. */
function parseLinks(text: string, page: URL): URL[] {
  if (text.trimStart().startsWith("{")) {
    const { files = [] } = JSON.parse(text) as { files?: { url: string }[] };
    return files.map(({ url }) => resolveLink(url, page));
  }
  return [...text.matchAll(/<a\s[^>]*?\bhref\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))/gi)]
    .map(([, double, single, bare]) => decodeHTMLAttribute(double ?? single ?? bare))
    .filter((link) => URL.canParse(link, page.href))
    .map((link) => resolveLink(link, page));
}

/** The files that a location offers. It is a page, a folder or a wheel; local, or on a server. */
export async function listLinks(location: string, settings: PipSettings, signal?: AbortSignal): Promise<URL[]> {
  const url = /^(https?|file):/i.test(location) ? new URL(location) : pathToFileURL(location);
  if (url.pathname.endsWith(".whl")) return [url];
  if (url.protocol !== "file:") {
    return get(url, settings, signal, async (body) => parseLinks((await buffer(body.chunks)).toString(), body.url));
  }
  const path = fileURLToPath(url);
  if (!(await stat(path)).isDirectory()) return parseLinks(await readFile(path, "utf8"), url);
  const names = await readdir(path);
  const listed = names.includes("index.html") ? await listLinks(join(path, "index.html"), settings, signal) : [];
  return [...names.map((name) => pathToFileURL(join(path, name))), ...listed];
}
