import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";

const PACKAGES = join(import.meta.dirname, "../packages");

/** The files of its own package that a file loads. Types load nothing. */
function importsOf(path: string): string[] {
  const { outputText } = ts.transpileModule(readFileSync(path, "utf8"), {
    compilerOptions: { module: ts.ModuleKind.ESNext, target: ts.ScriptTarget.ESNext },
  });
  const specifiers = Array.from(
    outputText.matchAll(/^(?:import|export)\b[^;]*?"(\.[^"]*\.ts)";$/gm),
    ([, specifier]) => specifier,
  );
  return specifiers.map((specifier) => join(dirname(path), specifier));
}

test.each(readdirSync(PACKAGES))("the files of %s import each other in no cycle", (name) => {
  const source = join(PACKAGES, name, "src");
  const cycles: string[] = [];
  const visited = new Set<string>();
  function visit(path: string, importers: string[]) {
    if (importers.includes(path)) {
      cycles.push(
        [...importers.slice(importers.indexOf(path)), path].map((each) => relative(source, each)).join(" -> "),
      );
    }
    if (visited.has(path)) return;
    visited.add(path);
    for (const imported of importsOf(path)) visit(imported, [...importers, path]);
  }
  for (const file of readdirSync(source, { recursive: true })) if (file.endsWith(".ts")) visit(join(source, file), []);
  expect(visited.size).toBeGreaterThan(0);
  expect(cycles).toEqual([]);
});
