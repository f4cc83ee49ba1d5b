// A registry on the loopback address with rt's packages in it, and folders that install from it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { ROOT, succeed } from "../support/run-process.ts";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** The folders of the outside packages that rt needs at run time. The registry has no uplink, so it gets them too. */
function outsideDependencies(folder: string, found = new Set<string>()) {
  const { dependencies = {} } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  // pnpm links a package's dependencies into the node_modules folder that holds it.
  const modules = folder === ROOT ? join(ROOT, "node_modules") : folder.replace(/(.*\/node_modules)\/.*/, "$1");
  for (const name of Object.keys(dependencies)) {
    const path = realpathSync(join(modules, name));
    if (!found.has(path)) outsideDependencies(path, found.add(path));
  }
  return found;
}

/** A PATH with Node and its package managers, and no compiler. */
function bareSearchPath(scratch: string) {
  const folder = join(scratch, "bin");
  mkdirSync(folder);
  for (const name of ["node", "npm", "pnpm", "sh", "env", "dirname", "sed", "uname", "readlink", "ldd"]) {
    const home = process.env.PATH.split(delimiter).find((each) => {
      try {
        return realpathSync(join(each, name));
      } catch {
        return false;
      }
    });
    if (home) symlinkSync(realpathSync(join(home, name)), join(folder, name));
  }
  return folder;
}

export async function startRegistry(scratch: string) {
  const address = `127.0.0.1:${await freePort()}`;
  const config = join(scratch, "verdaccio.json");
  const open = { access: "$all", publish: "$all" };
  const log = { type: "stdout", level: "fatal" };
  writeFileSync(config, JSON.stringify({ storage: "storage", packages: { "**": open }, web: { enable: false }, log }));
  const server = spawn(join(ROOT, "node_modules/.bin/verdaccio"), ["--config", config, "--listen", address], {
    stdio: "ignore",
  });
  for (let attempt = 0; !(await fetch(`http://${address}/-/ping`).catch(() => false)); attempt++) {
    if (attempt > 600 || server.exitCode !== null) throw new Error("verdaccio did not start");
    await setTimeout(100);
  }

  const settings = [
    `registry=http://${address}/`,
    `//${address}/:_authToken=anyone`,
    "audit=false",
    "fund=false",
    "update-notifier=false",
  ];
  writeFileSync(join(scratch, "npmrc"), [...settings, `cache=${scratch}/npm-cache`].join("\n"));
  // The package manager that runs the tests has put its own settings into the environment.
  const inherited = Object.keys(process.env).filter((name) => /^p?npm_/i.test(name));
  const env = {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    npm_config_userconfig: join(scratch, "npmrc"),
    XDG_DATA_HOME: join(scratch, "data"),
    XDG_CACHE_HOME: join(scratch, "cache"),
    NODE_PATH: undefined,
  };
  const bare = { ...env, PATH: bareSearchPath(scratch) };
  const publish = (path: string) =>
    succeed(["npm", "publish", "--ignore-scripts", "--access=public", path], { cwd: scratch, env });

  return {
    publish,
    async publishAll(packed: string) {
      for (const [index, folder] of [...outsideDependencies(ROOT)].entries()) {
        await succeed([
          "tar",
          "czf",
          join(packed, `outside-${index}.tgz`),
          "--hard-dereference",
          "--transform=s,^\\.,package,",
          "-C",
          folder,
          ".",
        ]);
      }
      const tarballs = readdirSync(packed).filter((file) => file.endsWith(".tgz"));
      await Promise.all(tarballs.map((file) => publish(join(packed, file))));
    },
    /** Installs into an empty folder, and gives that folder with a way to run commands in it. */
    async install(manager: string, ...names: string[]) {
      const cwd = mkdtempSync(join(scratch, `${manager}-`));
      writeFileSync(join(cwd, "package.json"), '{ "private": true }');
      const run = (...command: string[]) => succeed(command, { cwd, env: bare });
      await run(manager, "add", ...names);
      return { cwd, run, evaluate: (code: string) => run("node", "--input-type=module", "-e", code) };
    },
    stop: () => server.kill(),
  };
}
