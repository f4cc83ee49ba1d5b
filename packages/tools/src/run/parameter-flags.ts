import { isFile } from "../files.ts";
import { unquote } from "../text.ts";

/** A path may hold an equals sign too, so the files on disk decide where the scope ends. */
function splitScope(text: string): [scope: string, path: string] {
  const at = text.indexOf("=");
  if (at < 0) return ["", text];
  const path = unquote(text.slice(at + 1));
  return isFile(text) && !isFile(path) ? ["", text] : [text.slice(0, at), path];
}

/** The files of `[SCOPE=]FILE` flags, by scope. Those without one have the scope "". */
export function groupByScope(texts: readonly string[]): Record<string, string[]> {
  const scopes = new Map<string, string[]>();
  for (const [scope, path] of texts.map(splitScope)) scopes.set(scope, [...(scopes.get(scope) ?? []), path]);
  return Object.fromEntries(scopes);
}
