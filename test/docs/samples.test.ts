// Runs each code sample of the manual. Where one says what it prints, in a comment after console.log, it must.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, runProcess } from "../support/run-process.ts";
import { makeSampleFolder } from "./folder.ts";

const pages = [
  "README.md",
  ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`),
  ...readdirSync(join(ROOT, "packages")).map((name) => `packages/${name}/README.md`),
].filter((page) => page.endsWith(".md") && !page.includes("gpu-core"));

function samplesOf(page: string) {
  const blocks = Array.from(
    readFileSync(join(ROOT, page), "utf8").matchAll(/```[tj]s\n(.*?)```/gs),
    ([, code]) => code,
  );
  // Its samples are the parts of one program.
  return page === "docs/drivers.md" ? [blocks.join("\n")] : blocks;
}

const folder = await makeSampleFolder();
const samples = pages.flatMap((page) => samplesOf(page).map((code, index) => ({ page, index, code })));

test.for(samples)("sample $index of $page runs", { timeout: 900_000 }, async ({ page, index, code }, { skip }) => {
  skip(/"model.onnx"|"HuggingFaceTB\//.test(code) && !process.env.RT_TEST_MODELS, "it downloads a model");
  skip(/"(cuda|hip):\/\//.test(code.replace(/ \/\/ .*/g, "")), "it needs a GPU");
  const path = join(folder, `${page.replace(/\W/g, "-")}-${index}.mts`);
  writeFileSync(path, /\bmodel =/.test(code) ? code : `const model = await load("model.vmfb");\n${code}`);
  const command = [process.execPath, "--import=tsx", "--require", join(import.meta.dirname, "givens.cjs"), path];
  const { status, output } = await runProcess(command, { cwd: folder, env: { NO_COLOR: "1" }, seconds: 850 });
  expect(status, output).toBe(0);
  const promised = Array.from(code.matchAll(/console\.log\(.*\); \/\/ (.*)/g), (match) => `${match[1]}\n`);
  if (promised.length > 0) expect(output).toBe(promised.join(""));
});
