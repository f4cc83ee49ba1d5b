// A written module with less fusion, for when the compiler fails on what it has fused.

/** As generic.ts writes one. A string's line breaks are escaped, so no name can pass for its start or its end. */
const LOOP_NEST = /^ *(%v\d+) = (linalg\.generic .* outs\((%\S+) : (tensor<[^>]*>)\) \{\n[^]*?^ *\} -> \4)(.*)$/gm;

/** The compiler copies these into each step that uses them, where they need memory of a size that it may not know. */
const IS_COPIED = /^ *%\S+ = (arith\.(ext[fsu]i?|[su]itofp)|tensor\.extract) /m;

/** Which loop nests become steps of their own. */
export type Isolation = "copied" | "all";

export function isolate(mlir: string, which: Isolation): string {
  return mlir.replace(LOOP_NEST, (whole, name: string, nest: string, start: string, type: string, location: string) => {
    if (which === "copied" && !IS_COPIED.test(nest)) return whole;
    const axes = type
      .slice("tensor<".length)
      .split("x")
      .flatMap((size, axis) => (size === "?" ? [axis] : []));
    const sizes = axes.map((axis) => `${name}.size${axis}`);
    return [
      ...axes.flatMap((axis, index) => [
        `${name}.axis${axis} = arith.constant ${axis} : index`,
        `${sizes[index]} = tensor.dim ${start}, ${name}.axis${axis} : ${type}`,
      ]),
      `${name} = flow.dispatch.region -> (${type}${sizes.length > 0 ? `{${sizes.join(", ")}}` : ""}) {`,
      `${name}.alone = ${nest}${location}`,
      `flow.return ${name}.alone : ${type}`,
      `}${location}`,
    ].join("\n");
  });
}
