import { load, openDevice } from "@rt/runtime";
import { Module } from "@rt/vm";
import { describe, expect, it } from "vitest";
import { callSample, SAMPLE_ANSWERS } from "./modules/sample-calls.ts";
import { SAMPLES } from "./modules/samples.ts";

describe.each(["local-sync", "local-task"])("on %s", (uri) => {
  it.each(SAMPLES)("a $kind module of release $release runs", async ({ path }) => {
    using model = await load(path, { device: uri });
    expect(await callSample(model)).toEqual(SAMPLE_ANSWERS);
  });

  it("modules of all releases run side by side on one device", async () => {
    using device = await openDevice(uri);
    const models = await Promise.all(SAMPLES.map(({ path }) => load(path, { device })));
    const answers = await Promise.all(models.map(callSample));
    for (const model of models) model.dispose();
    expect(answers).toEqual(SAMPLES.map(() => SAMPLE_ANSWERS));
  });
});

it("the samples have every bytecode version and every version of hal", () => {
  const versions = SAMPLES.filter(({ kind }) => kind === "cpu").map(({ release, path }) => {
    using module = Module.fromFile(path);
    const hal = module.dependencies.find(({ name }) => name === "hal");
    return [release, module.bytecodeVersion.major, hal?.minimumVersion];
  });
  expect(versions).toEqual([
    ["3.1", 15, 5],
    ["3.9", 15, 6],
    ["3.10", 16, 6],
    ["3.11", 17, 6],
    ["3.14", 17, 7],
  ]);
});
