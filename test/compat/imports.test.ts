// The compiler carries the declarations of all that it can import, as text. RT_TEST_LARGE=1 downloads every release.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { borrow } from "@rt/base/internal";
import { localSync } from "@rt/driver-cpu";
import { cpuModules } from "@rt/driver-cpu/internal";
import { Device, halModule } from "@rt/hal";
import { Parameters, parametersModule } from "@rt/io";
import { checkModule } from "@rt/tools";
import { expect, test } from "vitest";
import { compilerPath, RELEASES } from "../support/toolchain.ts";

const releases = process.env.RT_TEST_LARGE ? RELEASES : ["3.14"];
const LETTERS = { i32: "i", i64: "I", f32: "f", f64: "F" };

function signatureOf(types = "") {
  const letters = types
    .replace(/%\w+\s*:/g, "")
    .replace(/!vm\.(ref<[^>]*>|list<[^>]*>|buffer)/g, "r")
    .replace(/[if](32|64)/g, (type) => LETTERS[type])
    .replace(/(tuple<[^>]*>|\w)\s*\.\.\./g, "C$1D")
    .replace(/tuple|[\s,()<>]/g, "");
  return letters || "v";
}

function* declaredImports(library: Buffer) {
  for (let at = library.indexOf("\nvm.module @"); at >= 0; at = library.indexOf("\nvm.module @", at + 1)) {
    const text = library.toString("latin1", at, library.indexOf(0, at)).replace(/\/\/.*/g, "");
    const [, module] = /@(\w+)/.exec(text);
    for (const [, name, takes, gives] of text.matchAll(
      /vm\.import [\w ]*@([\w.]+)\(([^)]*)\)(?:\s*->\s*(\([^)]*\)|\S+))?/g,
    )) {
      yield `${module}.${name} ${signatureOf(takes)}_${signatureOf(gives)}`;
    }
  }
}

test.each(releases)("rt has each function that compiler %s can import", { timeout: 600_000 }, async (release) => {
  using device = Device.open(localSync);
  using parameters = Parameters.open({});
  const modules = [
    halModule([device]),
    ...cpuModules(borrow(device, Device, "device")),
    parametersModule(parameters),
    checkModule(() => {}),
  ];
  const provided = modules.flatMap((module) =>
    module.functions.map(({ name, signature }) => `${module.name}.${name} ${signature}`),
  );
  const declared = [...declaredImports(readFileSync(join(await compilerPath(release), "../libIREECompiler.so")))];
  expect(declared.length).toBeGreaterThan(100);
  expect(declared.filter((each) => !provided.includes(each))).toEqual([]);
});
