// RT_MODELS_DIR names a folder with minilm, smollm2 and resnet50, as the scripts in models/ write them.
import { join } from "node:path";
import { compile } from "@rt/compiler-bridge";
import { describe, expect, test } from "vitest";
import { RT, runProcess } from "../support/run-process.ts";

const MODELS = process.env.RT_MODELS_DIR ?? "";

const inputs = (...names: string[]): string[] => names.map((name) => `--input=@${name}.npy`);
const outputs = (...names: string[]): string[] => names.map((name) => `--expected_output=@${name}.npy`);

const CASES = [
  {
    name: "minilm",
    flags: [
      "--parameters=model=model.irpa",
      "--function=encode",
      ...inputs("input_ids", "attention_mask", "token_type_ids"),
      ...outputs("expected"),
    ],
  },
  {
    name: "resnet50",
    flags: ["--parameters=model=model.irpa", "--function=classify", ...inputs("pixels"), ...outputs("expected")],
  },
  {
    name: "smollm2",
    flags: [
      "--parameters=model=model.safetensors",
      "--function=decode",
      ...[...inputs("decode_tokens"), "--input=15", ...inputs("prefill_expected_cache")],
      ...["--expected_output=1xi32=6376", ...outputs("decode_expected_logits", "decode_expected_cache")],
    ],
  },
];

describe.runIf(MODELS)("the fast preset", { timeout: 1_800_000 }, () => {
  test.for(CASES)("gives right answers on $name", async ({ name, flags }) => {
    const cwd = join(MODELS, name);
    using compiled = await compile(join(cwd, "model.mlir"), { preset: "fast" });
    expect(compiled.fallbacks).toEqual([]);
    const command = [RT, "run", `--module=${compiled.path}`, ...flags, "--expected_f32_threshold=1e-3"];
    expect(await runProcess(command, { cwd })).toMatchObject({
      status: 0,
      output: expect.stringContaining("[SUCCESS]"),
    });
  });
});
