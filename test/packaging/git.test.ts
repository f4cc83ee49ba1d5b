// It installs the last commit, which takes a whole build and the registry. RT_TEST_LARGE=1 runs it, and so does CI.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { promisedBy, samplesOf } from "../docs/samples.ts";
import { ROOT, succeed } from "../support/run-process.ts";

const PROGRAM = `import { load, tensor } from "rt";
  import { compile } from "rt/compiler-bridge";
  import "rt/hal/driver";
  const model = await load(await compile(process.argv[1]));
  console.log(await model.call("xor", [tensor([0, 1, 1, 1], [2, 2])]));`;

test.runIf(process.env.RT_TEST_LARGE)("installed from a git URL, rt runs a model", { timeout: 1_800_000 }, async () => {
  const cwd = mkdtempSync(join(tmpdir(), "rt-git-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  const inherited = Object.keys(process.env).filter((name) => /^(npm_config_user_agent|NODE_PATH)$/.test(name));
  const options = { cwd, env: Object.fromEntries(inherited.map((name) => [name, undefined])), seconds: 1700 };
  writeFileSync(join(cwd, "package.json"), "{}");
  await succeed(["npm", "install", `git+file://${ROOT}`], options);

  const source = join(ROOT, "examples/hello/model.mlir");
  expect(await succeed(["node", "--input-type=module", "-e", PROGRAM, source], options)).toBe("Tensor 2x1xf32 [1, 0]");
  const command = ["npx", "--no", "rt", "run", `--module=${source}`, "--function=xor", "--input=1x2xf32=1,0"];
  expect(await succeed(command, options)).toContain("1x1xf32=[1]");

  expect(samplesOf("README.md")).not.toEqual([]);
  for (const code of samplesOf("README.md")) {
    writeFileSync(join(cwd, "sample.mjs"), code);
    expect(`${await succeed(["node", "sample.mjs"], options)}\n`).toBe(promisedBy(code));
  }
  await succeed(["npx", "--no", "rt", "compile", source], options);
  expect(await succeed(["npx", "--no", "rt", "dump", "--typescript", "model.vmfb"], options)).toContain('from "rt";');
});
