// Writes docs/operators.md from the importer's table. With --check it only says whether that page is current.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { format, resolveConfig } from "prettier";
import { NEWEST_OPSET, OPERATORS } from "../../packages/onnx/src/operators/table.ts";
import { ROOT } from "./workspace.ts";

const PATH = join(ROOT, "docs/operators.md");

const sections = Object.entries(OPERATORS).map(([domain, operators]) => {
  const rows = Object.keys(operators)
    .sort()
    .map((name) => `| ${name} | ${(operators[name].attributes ?? []).toSorted().join(", ")} |`);
  return [`## ${domain || "ai.onnx"}`, "", "| Operator | Attributes |", "| --- | --- |", ...rows].join("\n");
});

const page = `# Operators

rt runs these ONNX operators, in every opset up to ${NEWEST_OPSET}. A model with another operator or attribute is refused before it is
compiled. So is one with tensors of strings or complex numbers, or whose own inputs or outputs are not tensors.

\`pnpm api\` writes this page from [the importer's table](../packages/onnx/src/operators/table.ts).

${sections.join("\n\n")}
`;

const text = await format(page, { ...(await resolveConfig(PATH)), filepath: PATH });
if (!process.argv.includes("--check")) writeFileSync(PATH, text);
else if (readFileSync(PATH, "utf8") !== text) throw new Error("docs/operators.md is out of date; run `pnpm api`");
