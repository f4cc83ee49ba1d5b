import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const PACKAGES = join(import.meta.dirname, "../packages");
const GPU = ["hal", "gpu-core"];
const MAY_USE = {
  base: [],
  vm: ["base"],
  kernels: ["base"],
  formats: ["base"],
  mpi: ["base"],
  hal: ["base", "mpi", "vm", "formats"],
  "driver-cpu": ["base", "kernels", "vm", "hal"],
  "gpu-core": ["hal"],
  "driver-cuda": GPU,
  "driver-hip": GPU,
  io: ["base", "vm", "formats", "hal"],
  graph: ["base", "formats", "kernels"],
  onnx: ["base", "formats", "graph"],
  "compiler-bridge": ["base", "formats", "kernels", "graph", "onnx"],
  runtime: ["base", "vm", "formats", "hal", "io", "driver-cpu", "driver-cuda", "driver-hip"],
  onnxruntime: ["base", "compiler-bridge", "runtime"],
  llm: ["base", "formats", "kernels", "graph", "hal", "io", "compiler-bridge", "runtime"],
  tools: [
    "base",
    "vm",
    "formats",
    "hal",
    "io",
    "driver-cpu",
    "driver-cuda",
    "driver-hip",
    "compiler-bridge",
    "runtime",
    "llm",
  ],
};

test.each(readdirSync(PACKAGES))("%s imports only the layers below it, and declares them", (name) => {
  const source = join(PACKAGES, name, "src");
  const manifest = JSON.parse(readFileSync(join(PACKAGES, name, "package.json"), "utf8"));
  const ranges = { ...manifest.dependencies, ...manifest.peerDependencies, ...manifest.devDependencies };
  const declared = Object.keys(ranges);
  const layers = declared.filter((each) => each.startsWith("@rt/")).map((each) => each.slice("@rt/".length));
  expect(MAY_USE[name]).toEqual(expect.arrayContaining(layers));

  for (const file of readdirSync(source, { recursive: true }).filter((each) => each.endsWith(".ts"))) {
    const text = readFileSync(join(source, file), "utf8");
    for (const [, specifier] of text.matchAll(
      /^(?:import|export|\}|\s+.*(?:require|import)\()[^"`'\n]*"((?:@rt\/|\.)[^"]*)"/gm,
    )) {
      const [scope, layer, entry] = specifier.split("/");
      if (scope === "@rt") expect([name, ...layers], file).toContain(layer);
      else expect(join(source, file, "..", specifier), file).toContain(join(PACKAGES, name));
      // It is published as the exact version, since no report holds what is internal.
      if (scope === "@rt" && entry === "internal") expect(ranges[`@rt/${layer}`], specifier).toBe("workspace:*");
    }
  }
});

test("the root, which an install from git makes one package of all, has their outside dependencies", () => {
  const dependenciesOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).dependencies ?? {};
  const needed = readdirSync(PACKAGES).flatMap((name) => Object.entries(dependenciesOf(join(PACKAGES, name))));
  expect(dependenciesOf(join(PACKAGES, ".."))).toEqual(
    Object.fromEntries(needed.filter(([name]) => !name.startsWith("@rt/"))),
  );
});

/** Each source file under `folder`, with the files that it imports by a relative path. */
function importsUnder(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((each) => /\.(ts|mjs|cjs)$/.test(each));
  return new Map(
    files.map((file) => {
      const found = readFileSync(join(folder, file), "utf8").matchAll(/^(?:import|export|\}) [^"\n]*?"(\.[^"]*)";/gm);
      return [join(folder, file), [...found].map(([, specifier]) => join(folder, file, "..", specifier))];
    }),
  );
}

test("tests share only the helpers of test/support", () => {
  const support = join(import.meta.dirname, "support");
  for (const [file, imported] of importsUnder(import.meta.dirname)) {
    expect(
      imported.filter((path) => /\/packages\/[^/]+\/test\//.test(path)),
      file,
    ).toEqual([]);
  }
  for (const folder of readdirSync(PACKAGES).map((name) => join(PACKAGES, name))) {
    for (const [file, imported] of existsSync(join(folder, "test")) ? importsUnder(join(folder, "test")) : []) {
      expect(
        imported.filter((path) => !path.startsWith(`${folder}/`) && !path.startsWith(support)),
        file,
      ).toEqual([]);
    }
  }
});
