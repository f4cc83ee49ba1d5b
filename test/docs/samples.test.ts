// Runs each code sample of the manual. The README's also run as they are written, in test/packaging/git.test.ts.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, runProcess } from "../support/run-process.ts";
import { makeSampleFolder } from "./folder.ts";
import { promisedBy, samplesOf } from "./samples.ts";

const pages = [
  "README.md",
  ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`),
  ...readdirSync(join(ROOT, "packages")).map((name) => `packages/${name}/README.md`),
].filter((page) => page.endsWith(".md") && !page.includes("gpu-core"));

const folder = await makeSampleFolder();
const samples = pages.flatMap((page) => samplesOf(page).map((code, index) => ({ page, index, code })));

test.for(samples)("sample $index of $page runs", { timeout: 900_000 }, async ({ page, index, code }, { skip }) => {
  skip(
    /"model.onnx"|"HuggingFaceTB\/|huggingface\.co/.test(code) && !process.env.RT_TEST_MODELS,
    "it downloads a model",
  );
  skip(/"(cuda|hip):\/\//.test(code.replace(/ \/\/ .*/g, "")), "it needs a GPU");
  const path = join(folder, `${page.replace(/\W/g, "-")}-${index}.mts`);
  const program = code.replaceAll('from "rt/', 'from "@rt/');
  writeFileSync(path, /\bmodel =/.test(code) ? program : `const model = await load("model.vmfb");\n${program}`);
  const command = [process.execPath, "--import=tsx", "--require", join(import.meta.dirname, "givens.cjs"), path];
  const { status, output } = await runProcess(command, { cwd: folder, env: { NO_COLOR: "1" }, seconds: 850 });
  expect(status, output).toBe(0);
  if (promisedBy(code)) expect(output).toBe(promisedBy(code));
});
