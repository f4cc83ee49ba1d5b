import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, truncateSync } from "node:fs";
import http, { type RequestListener, type Server } from "node:http";
import https from "node:https";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, deflateRawSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { trustedCertificates } from "../src/install/certificates.ts";
import { findCompiler } from "../src/install/compiler.ts";
import type { Wheel } from "../src/install/download.ts";
import { proxyFor, readPipSettings } from "../src/install/pip-settings.ts";
import { installWheel } from "../src/install/wheel.ts";
import type { Progress } from "../src/progress.ts";
import { sandbox } from "./sandbox.ts";
import { succeed } from "../../../test/support/run-process.ts";

vi.mock("node:timers/promises", { spy: true });

/** A zip file of deflated, executable entries. */
function zip(files: Record<string, string>): Buffer {
  const words = (...values: number[]): Buffer => Buffer.from(new Uint16Array(values).buffer);
  const longs = (...values: number[]): Buffer => Buffer.from(new Uint32Array(values).buffer);
  let [body, directory] = [Buffer.alloc(0), Buffer.alloc(0)];
  for (const [name, text] of Object.entries(files)) {
    const data = deflateRawSync(text);
    const common = [words(20, 0, 8, 0, 0), longs(0, data.length, text.length), words(name.length, 0)];
    const tail = [words(0, 0, 0), longs(0o100755 << 16, body.length), Buffer.from(name)];
    directory = Buffer.concat([directory, longs(0x02014b50), words(0x314), ...common, ...tail]);
    body = Buffer.concat([body, longs(0x04034b50), ...common, Buffer.from(name), data]);
  }
  const count = Object.keys(files).length;
  const end = [longs(0x06054b50), words(0, 0, count, count), longs(directory.length, body.length), words(0)];
  return Buffer.concat([body, directory, ...end]);
}

const FILE = "demo-1.0-py3-none-any.whl";
const ARCHIVE = zip({ "demo/tool": "the tool", "demo/empty": "" });
const WHEEL: Wheel = {
  project: "demo",
  version: "1.0",
  files: { [FILE]: createHash("sha256").update(ARCHIVE).digest("hex") },
};

const index: RequestListener = (request, response) => {
  const { pathname } = new URL(request.url ?? "", "http://localhost");
  if (pathname === "/simple/demo/") response.end(`<a href="../../files/${FILE}#sha256=0">${FILE}</a>`);
  else if (pathname === "/json/demo/") response.end(JSON.stringify({ files: [{ url: `/files/${FILE}` }] }));
  else if (pathname === `/files/${FILE}`) response.end(ARCHIVE);
  else response.writeHead(404).end();
};

async function listen(server: Server): Promise<string> {
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Serves `listener` as pip's index. */
async function serveIndex(listener: RequestListener, path = "simple", user = ""): Promise<string> {
  const host = await listen(http.createServer(listener));
  vi.stubEnv("PIP_INDEX_URL", `http://${user}${host}/${path}`);
  return host;
}

async function expectInstalled(): Promise<string> {
  const tool = join(await installWheel(WHEEL), "demo/tool");
  expect(readFileSync(tool, "utf8")).toBe("the tool");
  return tool;
}

describe("a wheel", () => {
  test.for(["simple", "json"])("comes from an index with %s pages, with progress, once", async (path) => {
    sandbox();
    const listener = vi.fn(index);
    await serveIndex(listener, path);
    const reports: Progress[] = [];
    await Promise.all([1, 2, 3].map(() => installWheel(WHEEL, { progress: (report) => reports.push(report) })));
    expect(statSync(await expectInstalled()).mode & 0o100).toBe(0o100);
    expect(listener).toHaveBeenCalledTimes(2);
    expect(reports).toContainEqual({
      step: "Downloading demo 1.0",
      done: ARCHIVE.length,
      total: ARCHIVE.length,
      finished: false,
    });
  });

  test("is refused where its hash differs, and leaves nothing", async () => {
    const { cache } = sandbox();
    await serveIndex((request, response) =>
      request.url?.endsWith(".whl") ? response.end(zip({ other: "x" })) : index(request, response),
    );
    await expect(installWheel(WHEEL)).rejects.toMatchObject({
      code: "DATA_LOSS",
      message: expect.stringContaining(WHEEL.files[FILE]),
    });
    expect(readdirSync(join(cache, "wheels"))).toEqual([]);
  });

  test("comes from an extra index where the others lack it or hold a bad copy", async () => {
    const box = sandbox();
    box.write(FILE, "cut short");
    vi.stubEnv("PIP_FIND_LINKS", box.folder);
    vi.stubEnv("PIP_EXTRA_INDEX_URL", `http://${await serveIndex(index, "absent")}/simple/`);
    await expectInstalled();
  });

  test("comes from find-links under no-index, and is unpacked again once damaged", async () => {
    const box = sandbox();
    const listener = vi.fn(index);
    await serveIndex(listener);
    vi.stubEnv("PIP_NO_INDEX", "1");
    await expect(installWheel(WHEEL)).rejects.toThrow(/no-index is set/);
    box.write(FILE, ARCHIVE);
    vi.stubEnv("PIP_FIND_LINKS", box.folder);
    truncateSync(await expectInstalled(), 2);
    await expectInstalled();
    expect(listener).not.toHaveBeenCalled();
  });

  test("takes credentials to their own server only, and keeps them out of messages", async () => {
    sandbox();
    const storage = vi.fn(index);
    const storageHost = await listen(http.createServer(storage));
    const guarded: RequestListener = (request, response) => {
      if (request.headers.authorization !== `Basic ${btoa("me:p@ss%")}`) response.writeHead(401).end();
      else if (request.url?.endsWith(".whl"))
        response.writeHead(302, { location: `http://${storageHost}${request.url}` }).end();
      else index(request, response);
    };
    await serveIndex(guarded, "simple", "me:mistyped@");
    const { message } = await installWheel(WHEEL).then(
      () => new Error(),
      (error: Error) => error,
    );
    expect(message).toMatch(/401.*credentials/);
    expect(message).not.toContain("mistyped");
    await serveIndex(guarded, "simple", "me:p%40ss%@");
    await expectInstalled();
    expect(storage.mock.calls.map(([request]) => request.headers.authorization)).toEqual([undefined]);
  });

  test.for(["PIP_CERT", "SSL_CERT_FILE", "SSL_CERT_DIR"])(
    "comes through a proxy from a server that %s trusts",
    async (name) => {
      const { folder } = sandbox();
      const [key, cert] = [join(folder, "key.pem"), join(folder, "cert.pem")];
      const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
      await succeed([
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ed25519",
        "-nodes",
        "-keyout",
        key,
        "-out",
        cert,
        ...subject,
      ]);
      const [, port] = (
        await listen(https.createServer({ key: readFileSync(key), cert: readFileSync(cert) }, index))
      ).split(":");
      const tunnels: unknown[] = [];
      const proxy = http.createServer().on("connect", (request, client) => {
        tunnels.push(`${request.url} ${atob(request.headers["proxy-authorization"]?.slice(6) ?? "")}`);
        const server = connect(Number(port), "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
        client
          .on("error", () => server.destroy())
          .pipe(server)
          .on("error", () => client.destroy())
          .pipe(client);
      });
      vi.stubEnv("HTTPS_PROXY", `me:50%@${await listen(proxy)}`);
      vi.stubEnv("PIP_INDEX_URL", `https://localhost:${port}/simple`);
      await expect(installWheel(WHEEL)).rejects.toThrow(/self.signed[^]*PIP_CERT/);
      expect(trustedCertificates(undefined, ["/absent", cert])).toContain(readFileSync(cert, "latin1"));
      // Not even root can read a link to itself.
      symlinkSync("unreadable.pem", join(folder, "unreadable.pem"));
      vi.stubEnv(name, name.endsWith("DIR") ? `/absent:${folder}` : cert);
      await expectInstalled();
      expect(tunnels).toEqual(Array(3).fill(`localhost:${port} me:50%`));
    },
  );

  test("is fetched again after a broken connection", async () => {
    sandbox();
    vi.stubEnv("PIP_RETRIES", "1");
    let downloads = 0;
    await serveIndex((request, response) => {
      if (!request.url?.endsWith(".whl") || downloads++ > 0) return index(request, response);
      response
        .writeHead(200, { "content-length": ARCHIVE.length })
        .write(ARCHIVE.subarray(0, 9), () => response.destroy());
    });
    await expectInstalled();
    expect(downloads).toBe(2);
  });

  test("goes on where each broken connection ended", async () => {
    sandbox();
    vi.stubEnv("PIP_RETRIES", "1");
    const starts: number[] = [];
    let cut = (): void => {};
    await serveIndex((request, response) => {
      if (!request.url?.endsWith(".whl")) return index(request, response);
      const start = Number(/\d+/.exec(request.headers.range ?? "0")?.[0]);
      const range = `bytes ${start}-${ARCHIVE.length - 1}/${ARCHIVE.length}`;
      response.writeHead(start > 0 ? 206 : 200, { "content-length": ARCHIVE.length - start, "content-range": range });
      if (starts.push(start) > 3) return void response.end(ARCHIVE.subarray(start));
      response.write(ARCHIVE.subarray(start, start + 9));
      cut = () => void response.destroy();
    });
    await installWheel(WHEEL, { progress: ({ done }) => done === 9 * starts.length && cut() });
    expect(starts).toEqual([0, 9, 18, 27]);
  });

  test.for([
    ["7", 7000],
    ["Wed, 01 Jan 2025 00:00:09 GMT", 9000],
    ["86400", 120_000],
  ] as const)("waits as Retry-After: %s says, but two minutes at most", async ([when, milliseconds]) => {
    sandbox();
    vi.stubEnv("PIP_RETRIES", "1");
    vi.setSystemTime("2025-01-01T00:00:00Z");
    onTestFinished(() => void vi.useRealTimers());
    vi.mocked(sleep).mockClear().mockResolvedValueOnce(undefined);
    let requests = 0;
    await serveIndex((request, response) =>
      requests++ === 0 ? response.writeHead(429, { "retry-after": when }).end() : index(request, response),
    );
    await expectInstalled();
    expect(vi.mocked(sleep).mock.calls.map(([delay]) => delay)).toEqual([milliseconds]);
  });

  test.for([
    ["gzip", gzipSync],
    ["br", brotliCompressSync],
  ] as const)("is found on a page in %s, with entities and escapes in its link", async ([encoding, compress]) => {
    sandbox();
    const page = `<a href="&#x2F;files&sol;${FILE.replace("-", "%2D").replace("-", "&#45;")}?a=1&amp;b=2">it</a>`;
    await serveIndex((request, response) => {
      const content = request.url === "/simple/demo/" ? page : request.url?.endsWith("?a=1&b=2") ? ARCHIVE : "";
      response.writeHead(200, { "content-encoding": encoding }).end(compress(content));
    });
    await expectInstalled();
  });

  test("stops at pip's timeout, or at a signal", async () => {
    sandbox();
    const controller = new AbortController();
    await serveIndex(() => controller.abort());
    await expect(installWheel(WHEEL, { signal: controller.signal })).rejects.toMatchObject({ code: "CANCELLED" });
    vi.stubEnv("PIP_DEFAULT_TIMEOUT", "0.05");
    await expect(installWheel(WHEEL)).rejects.toThrow(/no answer for 0.05 s/);
  });
});

describe("the compiler", () => {
  test("says what to do where there is no network", async () => {
    sandbox();
    await serveIndex((request) => request.socket.destroy());
    const message = expect.stringMatching(/iree-base-compiler 3.14.0[^]*PIP_FIND_LINKS[^]*RT_IREE_COMPILER/);
    await expect(findCompiler()).rejects.toMatchObject({ code: "UNAVAILABLE", message });
  });

  test("is the one that RT_IREE_COMPILER names, by path, folder or name", async () => {
    const box = sandbox();
    const executable = box.script("iree-compile", "");
    vi.stubEnv("PATH", box.folder);
    for (const name of [executable, box.folder, "iree-compile"]) {
      vi.stubEnv("RT_IREE_COMPILER", name);
      expect((await findCompiler()).executable).toBe(executable);
    }
    vi.stubEnv("RT_IREE_COMPILER", join(box.folder, "absent"));
    await expect(findCompiler()).rejects.toThrow(/RT_IREE_COMPILER is ".*absent".*unset it/);
  });

  test("names RT_CACHE_DIR where the cache cannot be written", async () => {
    vi.stubEnv("RT_CACHE_DIR", sandbox().write("a-file", ""));
    await expect(findCompiler()).rejects.toThrow(/RT_CACHE_DIR chooses another place/);
  });
});

describe("pip's settings", () => {
  test("come from its files, each section and the environment overriding the last", () => {
    const box = sandbox();
    mkdirSync(join(box.folder, ".config/pip"), { recursive: true });
    const lines = ["[install]", "timeout: 7", "[global]", "# a comment", "timeout = 3", "index_url = http://a/simple"];
    box.write(
      ".config/pip/pip.conf",
      [...lines, "extra-index-url =", "  http://b", "  http://c", "cert=/file", "[list]", "proxy = x"].join("\r\n"),
    );
    expect(readPipSettings({ HOME: box.folder, PIP_CERT: "/environment", PIP_FIND_LINKS: "~/w /v" })).toMatchObject({
      indexes: ["http://a/simple", "http://b", "http://c"],
      findLinks: [`${box.folder}/w`, "/v"],
      timeoutSeconds: 7,
      cert: "/environment",
    });
    expect(readPipSettings({ HOME: box.folder, PIP_CONFIG_FILE: "/dev/null" }).timeoutSeconds).toBe(15);
  });

  test.for([
    ["10.1.2.3", "a.test, 10.0.0.0/8", true],
    ["11.1.2.3", "10.0.0.0/8,fd00::/8,11.0.0.0/99,11.0.0.0/", false],
    ["[fd00::5]", "fd00::/8", true],
    ["[::1]", "::1", true],
  ] as const)("%s under no_proxy=%s goes past the proxy: %s", ([host, no_proxy, direct]) => {
    const env = { PIP_CONFIG_FILE: "/dev/null", HTTPS_PROXY: "proxy:3128", no_proxy };
    expect(proxyFor(new URL(`https://${host}/x`), readPipSettings(env), env) === undefined).toBe(direct);
  });

  test.for([
    ["example.test", undefined],
    [".example.test, other", undefined],
    ["files.example.test:443", undefined],
    ["*", undefined],
    ["ample.test", "http://proxy:3128"],
    ["", "http://proxy:3128"],
  ])("NO_PROXY=%s gives the proxy %s", ([NO_PROXY, expected]) => {
    const env = { PIP_CONFIG_FILE: "/dev/null", HTTPS_PROXY: "proxy:3128", NO_PROXY };
    expect(proxyFor(new URL("https://files.example.test/x"), readPipSettings(env), env)).toBe(expected);
  });
});
