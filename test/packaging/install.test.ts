// Publishes the packages to a local registry, and uses them as their users would.
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { include_dir } from "node-api-headers";
import { afterAll, describe, expect, test } from "vitest";
import { f32, model } from "../support/onnx/index.ts";
import { ROOT, succeed } from "../support/run-process.ts";
import { compileFixture, compilerPath } from "../support/toolchain.ts";
import { startRegistry } from "./registry.ts";

const scratch = mkdtempSync(join(tmpdir(), "rt-packaging-"));
const packed = join(scratch, "packed");
const bin = (name: string) => join(ROOT, "node_modules/.bin", name);
const xor = await compileFixture(join(ROOT, "examples/hello/model.mlir"));
const scalars = await compileFixture({
  text: "func.func @twice(%x: i32) -> i32 { %y = arith.addi %x, %x : i32\n return %y : i32 }",
});
await succeed([bin("tsx"), join(ROOT, "tools/release/pack.ts"), packed]);

const registry = await startRegistry(scratch);
afterAll(() => {
  registry.stop();
  rmSync(scratch, { recursive: true, force: true });
});
await registry.publishAll(packed);

async function publishDriver() {
  const { run } = await registry.install("pnpm", "@rt/hal");
  const folder = join(scratch, "driver");
  cpSync(join(import.meta.dirname, "driver"), folder, { recursive: true });
  const headers = await run("node", "-p", 'require("@rt/hal/driver").INCLUDE_FOLDERS.join("\\n")');
  const includes = [include_dir, ...headers.split("\n")];
  const flags = ["-shared", "-fPIC", "-Wall", "-Werror", ...includes.map((path) => `-I${path}`)];
  await succeed(["cc", ...flags, "driver.c", "-o", "driver.node"], { cwd: folder });
  const dependencies = { "@rt/hal": "*" };
  writeFileSync(
    join(folder, "package.json"),
    JSON.stringify({ name: "bytes-driver", version: "1.0.0", main: "index.cjs", dependencies }),
  );
  await registry.publish(folder);
}
await publishDriver();

const RUN_XOR = `load(${JSON.stringify(xor)}).then((model) => console.log(model.callSync("xor", [tensor([0, 1, 1, 1], [2, 2])])));`;
const XOR_ANSWER = "Tensor 2x1xf32 [1, 0]";

describe.each(["npm", "pnpm"])("with %s and no compiler", (manager) => {
  test("@rt/vm alone runs a module that has no tensors", async () => {
    const { evaluate } = await registry.install(manager, "@rt/vm");
    const code = `import { Context, Module } from "@rt/vm";
      console.log(Context.createSync([Module.fromFile(${JSON.stringify(scalars)})]).callSync("twice", [21]));`;
    expect(await evaluate(code)).toBe("[ 42 ]");
  });

  test("@rt/runtime alone runs a model, through import and require, in under 10 MB", async () => {
    const { cwd, run, evaluate } = await registry.install(manager, "@rt/runtime");
    expect(await evaluate(`import { load, tensor } from "@rt/runtime"; ${RUN_XOR}`)).toBe(XOR_ANSWER);
    expect(await run("node", "-e", `const { load, tensor } = require("@rt/runtime"); ${RUN_XOR}`)).toBe(XOR_ANSWER);
    await expect(evaluate('await (await import("@rt/runtime")).openDevice("cuda")')).rejects.toThrow(
      /@rt\/driver-cuda; install it/,
    );
    expect(parseInt(await succeed(["du", "-sb", "node_modules"], { cwd }))).toBeLessThan(10e6);
  });

  test("@rt/tools has the command", async () => {
    const { run } = await registry.install(manager, "@rt/tools");
    expect(
      await run("node_modules/.bin/rt", "run", `--module=${xor}`, "--function=xor", "--input=1x2xf32=1,0"),
    ).toContain("1x1xf32=[1]");
  });

  test("@rt/compiler-bridge compiles an ONNX model, with the exact versions of its front end", async () => {
    const { cwd, evaluate } = await registry.install(manager, "@rt/compiler-bridge", "@rt/runtime");
    const product = model((g) => g.output(g.op("MatMul", [g.input("x", "f32", ["n", 64]), f32(2, [64, 2])])));
    writeFileSync(join(cwd, "model.onnx"), product);
    const code = `import { compile } from "@rt/compiler-bridge"; import { load, tensor } from "@rt/runtime";
      Object.assign(process.env, ${JSON.stringify({ RT_IREE_COMPILER: await compilerPath(), RT_CACHE_DIR: "cache" })});
      console.log((await load(await compile("model.onnx"))).callSync("main", [tensor(Array(64).fill(1), [1, 64])]));`;
    expect(await evaluate(code)).toBe("Tensor 1x2xf32 [128, 128]");
    const manifest = readFileSync(join(cwd, "node_modules/@rt/compiler-bridge/package.json"), "utf8");
    expect(JSON.parse(manifest).dependencies["@rt/onnx"]).toMatch(/^\d/);
  });

  test("a third party's driver passes the conformance suite, and one for another interface is refused", async () => {
    const { evaluate } = await registry.install(manager, "bytes-driver", "@rt/hal");
    const imports = 'import { bytes } from "bytes-driver"; import { Device } from "@rt/hal";';
    const passed = await evaluate(`${imports} import { conformanceCases } from "@rt/hal/conformance";
      const cases = conformanceCases.filter(({ needs }) => needs === "nothing");
      for (const { run } of cases) await run({ driver: bytes });
      console.log(cases.length);`);
    expect(Number(passed)).toBeGreaterThan(10);
    await expect(evaluate(`${imports} Device.open(bytes, "", { abi: 99 });`)).rejects.toThrow(
      /interface 99 of @rt\/hal, but .* has 1/,
    );
  });
});

describe("an installed runtime", async () => {
  const { cwd, run, evaluate } = await registry.install("npm", "@rt/runtime");
  const program = `import { load, tensor } from "@rt/runtime"; ${RUN_XOR}`;

  test("works in an application that esbuild bundles, with rt external", async () => {
    const stdin = { contents: program, resolveDir: cwd };
    buildSync({ stdin, bundle: true, platform: "node", external: ["@rt/*"], outfile: join(cwd, "bundle.cjs") });
    expect(await run("node", "bundle.cjs")).toBe(XOR_ANSWER);
  });

  test("works beside a second copy, and names both where their objects meet", async () => {
    const second = await registry.install("npm", "@rt/runtime");
    const both = `import { createRequire } from "node:module"; import { load, tensor } from "@rt/runtime";
      const other = createRequire(${JSON.stringify(join(second.cwd, "package.json"))});`;
    const runOther = `{ const { load, tensor } = other("@rt/runtime"); ${RUN_XOR} }`;
    expect(await evaluate(`${both} ${RUN_XOR} ${runOther}`)).toBe(`${XOR_ANSWER}\n${XOR_ANSWER}`);
    for (const mixing of [
      `(await load(${JSON.stringify(xor)})).callSync("xor", [other("@rt/runtime").tensor([0, 1], [1, 2])])`,
      'await load(other("@rt/base").OwnedBytes.allocate(8))',
      '(await import("@rt/hal")).Device.open(other("@rt/driver-cpu").localSync)',
    ]) {
      const names = new RegExp(`@rt/base \\S+ in ${second.cwd}\\S* made it, and @rt/base \\S+ in ${cwd}`);
      await expect(evaluate(`${both} ${mixing};`)).rejects.toThrow(names);
    }
  });

  test("says what is wrong with its prebuilt files", async () => {
    const prebuilt = join(cwd, "node_modules/@rt", `base-linux-${process.arch}`);
    const manifest = readFileSync(join(prebuilt, "package.json"), "utf8");
    writeFileSync(join(prebuilt, "package.json"), JSON.stringify({ ...JSON.parse(manifest), version: "9.9.9" }));
    await expect(evaluate(program)).rejects.toThrow(/@rt\/base \d\S* needs .* but found 9\.9\.9/);
    writeFileSync(join(prebuilt, "package.json"), manifest);
    writeFileSync(join(prebuilt, "rt_base.node"), "");
    await expect(evaluate(program)).rejects.toThrow(/needs glibc 2\.\d+ .* this machine has glibc 2/);
    rmSync(prebuilt, { recursive: true });
    await expect(evaluate(program)).rejects.toThrow(/base-linux-\w+ is not installed/);
  });
});

test.each(readdirSync(join(packed, "staged/@rt")))(
  "publint and are-the-types-wrong find nothing in %s",
  async (name) => {
    const tarball = join(
      packed,
      readdirSync(packed).find((file) => new RegExp(`^rt-${name}-\\d`).test(file)),
    );
    expect(await succeed([bin("publint"), "--strict", "--level=warning", tarball])).toContain("All good");
    if (name.includes("-linux-")) return;
    // Node 10's resolution knows no `exports`, and no Node that rt supports uses it.
    expect(await succeed([bin("attw"), "--profile=node16", "--no-definitely-typed", "--quiet", tarball])).toBe("");
  },
);
