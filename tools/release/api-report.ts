// Writes each package's public declarations to its api.txt, so that a break shows in review. --check only compares.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { type Package, PACKAGES } from "./workspace.ts";

const printer = ts.createPrinter({ removeComments: true });

function publicEntries({ folder, manifest }: Package): [name: string, path: string][] {
  return Object.entries(manifest.exports ?? {}).flatMap(([name, target]) =>
    typeof target === "string" || name === "./internal"
      ? []
      : [[join(manifest.name, name), join(folder, target.types)]],
  );
}

const program = ts.createProgram(
  PACKAGES.flatMap(publicEntries).map(([, path]) => path),
  { module: ts.ModuleKind.Node16, types: [], noLib: true },
);
const checker = program.getTypeChecker();

function resolved(symbol: ts.Symbol): ts.Symbol {
  return symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

/** The exports, and the package's own types that they name. */
function declarationsOf(path: string, folder: string): string[] {
  const entry = checker.getSymbolAtLocation(program.getSourceFile(path) as ts.SourceFile);
  const exported = entry ? checker.getExportsOfModule(entry) : [];
  const symbols = new Set(exported.map(resolved));
  const texts = exported.map(({ name }) => `// exports ${name}`);
  function addNamedTypes(node: ts.Node): void {
    const named = ts.isIdentifier(node) ? checker.getSymbolAtLocation(node) : undefined;
    if (named && resolved(named).flags & (ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias))
      symbols.add(resolved(named));
    node.forEachChild(addNamedTypes);
  }
  for (const symbol of symbols) {
    const own = (symbol.declarations ?? []).filter((each) => each.getSourceFile().fileName.startsWith(`${folder}/`));
    own.forEach(addNamedTypes);
    texts.push(...own.map((each) => printer.printNode(ts.EmitHint.Unspecified, each, each.getSourceFile())));
  }
  return texts.map((text) => text.replace(/^\s+(#private|private .*);\n/gm, "").replace(/\$\d+/g, "")).sort();
}

for (const each of PACKAGES) {
  const sections = publicEntries(each).map(([name, path]) =>
    [`// ${name}`, ...declarationsOf(path, each.folder)].join("\n"),
  );
  const report = `${sections.join("\n\n")}\n`;
  const path = join(each.folder, "api.txt");
  if (existsSync(path) && readFileSync(path, "utf8") === report) continue;
  if (process.argv.includes("--check")) {
    console.error(
      `The API of ${each.manifest.name} has changed: run "pnpm api", review the difference, and add a changeset`,
    );
    process.exitCode = 1;
  } else {
    writeFileSync(path, report);
  }
}
