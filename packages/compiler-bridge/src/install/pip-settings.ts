import { existsSync, readFileSync } from "node:fs";
import { BlockList, isIP } from "node:net";
import { join } from "node:path";
import { homeFolder } from "../folders.ts";

/** The settings of pip that say where packages come from. */
export interface PipSettings {
  /** The main index first. Empty under `no-index`. */
  readonly indexes: readonly string[];
  readonly findLinks: readonly string[];
  readonly trustedHosts: readonly string[];
  readonly proxy?: string;
  readonly cert?: string;
  readonly clientCert?: string;
  readonly timeoutSeconds: number;
  readonly retries: number;
}

type Environment = Readonly<Record<string, string | undefined>>;
type Section = Map<string, string>;

const ALIASES: Readonly<Record<string, string>> = { "default-timeout": "timeout", "pypi-url": "index-url" };

function normalize(key: string): string {
  const name = key.trim().toLowerCase().replaceAll("_", "-").replace(/^--/, "");
  return ALIASES[name] ?? name;
}

function homeOf(env: Environment): string {
  return env.HOME || homeFolder() || "/nonexistent";
}

/** The files that pip reads, each overriding those before it. */
function configFiles(env: Environment): string[] {
  const named = env.PIP_CONFIG_FILE;
  if (named === "/dev/null") return [];
  const home = homeOf(env);
  const system = (env.XDG_CONFIG_DIRS || "/etc/xdg").split(":").map((folder) => join(folder, "pip/pip.conf"));
  const user = [join(home, ".pip/pip.conf"), join(env.XDG_CONFIG_HOME || join(home, ".config"), "pip/pip.conf")];
  const site = env.VIRTUAL_ENV ? [join(env.VIRTUAL_ENV, "pip.conf")] : [];
  return [...system, "/etc/pip.conf", ...(named && existsSync(named) ? [] : user), ...site, ...(named ? [named] : [])];
}

function readConfig(path: string, sections: Map<string, Section>): void {
  let text: string;
  try {
    text = readFileSync(path, "utf8");
  } catch {
    return;
  }
  let section: Section | undefined;
  let last: { key: string; indent: number } | undefined;
  for (const line of text.split(/\r?\n/)) {
    const content = line.trim();
    if (content === "" || /^[#;]/.test(content)) continue;
    const indent = line.search(/\S/);
    const header = /^\[(.+)\]/.exec(content);
    const setting = /^([^=:]+)[=:]\s*(.*)$/.exec(content);
    if (last && indent > last.indent) {
      section?.set(last.key, `${section.get(last.key)}\n${content}`);
    } else if (header) {
      section = sections.get(header[1]);
      last = undefined;
    } else if (setting) {
      last = { key: normalize(setting[1]), indent };
      section?.set(last.key, setting[2]);
    }
  }
}

export function readPipSettings(env: Environment = process.env): PipSettings {
  const sections = new Map<string, Section>(["global", "download", "install"].map((name) => [name, new Map()]));
  for (const path of configFiles(env)) readConfig(path, sections);
  const fromEnvironment = Object.entries(env)
    .filter(([name]) => name.startsWith("PIP_"))
    .map(([name, value = ""]) => [normalize(name.slice("PIP_".length)), value] as const);
  const all = [...[...sections.values()].flatMap((section) => [...section]), ...fromEnvironment];
  const values = new Map(all.map(([key, value]) => [key, value.trim()] as const).filter(([, value]) => value !== ""));

  const list = (key: string): string[] => values.get(key)?.split(/\s+/) ?? [];
  const number = (key: string, fallback: number): number =>
    Number(values.get(key)) >= 0 ? Number(values.get(key)) : fallback;
  const noIndex = /^(y|yes|t|true|on|1)$/i.test(values.get("no-index") ?? "");
  return {
    indexes: noIndex ? [] : [values.get("index-url") ?? "https://pypi.org/simple", ...list("extra-index-url")],
    findLinks: list("find-links").map((link) => link.replace(/^~(?=\/|$)/, homeOf(env))),
    trustedHosts: list("trusted-host"),
    proxy: values.get("proxy"),
    cert: values.get("cert") ?? (env.REQUESTS_CA_BUNDLE || env.CURL_CA_BUNDLE || undefined),
    clientCert: values.get("client-cert"),
    timeoutSeconds: number("timeout", 15),
    retries: number("retries", 5),
  };
}

/** Whether a host is the address `entry`, or lies in a block such as `10.0.0.0/8`. */
function isInBlock(host: string, entry: string): boolean {
  const [address, block] = [host, entry].map((text) => text.replace(/[[\]]/g, ""));
  const [network, prefix] = block.split("/");
  const version = isIP(address);
  const [family, bits] = version === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  if (version === 0 || isIP(network) !== version || !/^\d+$/.test(prefix ?? "0") || Number(prefix) > bits) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(prefix ?? bits), family);
  return list.check(address, family);
}

function bypassesProxy(url: URL, env: Environment): boolean {
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  return (env.no_proxy || env.NO_PROXY || "").split(/[\s,]+/).some((entry) => {
    const suffix = entry.toLowerCase().replace(/^\*?\./, "");
    const matches = (host: string): boolean => host === suffix || host.endsWith(`.${suffix}`);
    if (entry === "*" || isInBlock(url.hostname, entry)) return true;
    return suffix !== "" && (matches(url.hostname) || matches(`${url.hostname}:${port}`));
  });
}

/** The proxy for a request, if any. As in pip, NO_PROXY applies to the environment's proxies only. */
export function proxyFor(url: URL, settings: PipSettings, env: Environment = process.env): string | undefined {
  const names = [`${url.protocol.slice(0, -1)}_proxy`, "all_proxy"].flatMap((name) => [name, name.toUpperCase()]);
  const proxy = settings.proxy ?? (bypassesProxy(url, env) ? undefined : names.map((name) => env[name]).find(Boolean));
  return proxy && !proxy.includes("://") ? `http://${proxy}` : proxy;
}
