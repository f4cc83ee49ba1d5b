// The files that the fuzz starts from.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { OPERATORS } from "../../../packages/onnx/src/operators/table.ts";
import { f32, float, i64, message, model, Random, Reference, TYPE_CODES } from "../../support/onnx/index.ts";
import { modelOf, randomGraph } from "../random/graph.ts";
import { range } from "../random/step.ts";

const GRAPHS = join(import.meta.dirname, "../../cases/graphs");

/** What random graphs lack. Its external data is in the file `weights`, of 16 bytes. */
const STRUCTURES = model((g) => {
  const leak = (f, x) => f.op("LeakyRelu", [f.op("Add", [x, f32([1, 2])])], { alpha: new Reference("slope", 1) });
  const x = g.op(g.define("local.Leak", ["x"], leak, { slope: 0.5 }), [g.input("x", "f32", ["n", 2])], { slope: 0.25 });
  const weights = [
    g.sparseInitializer(f32([5, 7]), i64([0, 1, 1, 0], [2, 2]), [2, 2]),
    { dtype: "f32", shape: [2, 2], external: { location: "weights", offset: 0, length: 16 } },
    message({ 1: [2, 2], 2: TYPE_CODES.f32, 4: [1, 2, 3, 4].map(float) }),
    g.op("Cast", [message({ 1: [2, 2], 2: TYPE_CODES.f16, 5: [0, 15360, 1, 2] })], { to: TYPE_CODES.f32 }),
  ];
  g.output(weights.reduce((sofar, weight) => g.op("MatMul", [sofar, weight]), x));
});

export async function seedFiles(count: number): Promise<Uint8Array[]> {
  const files = [
    STRUCTURES,
    STRUCTURES,
    ...readdirSync(GRAPHS).map((name) => readFileSync(join(GRAPHS, name, "model.onnx"))),
  ];
  for (const seed of range(count)) files.push(modelOf([await randomGraph(seed)]).bytes);
  return files;
}

const ALL_OPERATORS = Object.entries(OPERATORS).flatMap(([domain, table]) =>
  Object.entries(table).map(([name, { attributes = [] }]) => ({
    type: domain ? `${domain}.${name}` : name,
    attributes,
  })),
);

/** One node of any operator that rt has, with operands and attributes that know nothing of it. */
export function anyNode(random: Random): Uint8Array {
  const { type, attributes } = random.pick(ALL_OPERATORS);
  const number = () =>
    random.pick([0, 1, 1, 1, 2, 2, 3, -1, -2, random.pick([5, 100, 2 ** 20, 2 ** 31, 2 ** 62, -(2 ** 62)])]);
  const build = (g) => {
    const usual = range(random.int(0, 4)).map(() => random.pick([0, 1, 2, 2, 2, 3, 4]));
    const operands = range(random.pick([1, 1, 2, 2, 3, 3, 4, 6, 8])).map((index) => {
      const shape = index === 0 || random.chance(0.3) ? usual : range(random.int(0, 3)).map(() => random.int(0, 4));
      const dtype = random.pick(["f32", "f32", index > 0 ? "i64" : "f32", random.pick(Object.keys(TYPE_CODES))]);
      if (index > 0 && random.chance(0.2)) return random.pick([undefined, i64(range(random.int(0, 4)).map(number))]);
      return random.chance(0.4)
        ? random.tensor(dtype, shape, undefined, 3)
        : g.input(
            `input${index}`,
            dtype,
            shape.map((size) => (random.chance(0.3) ? undefined : size)),
          );
    });
    const valueFor = (name) =>
      /s$|shape|perm|split|padding/.test(name) && random.chance(0.8)
        ? range(random.int(0, 4)).map(number)
        : random.pick([number(), number(), number(), float(number() / 2)]);
    const given = attributes.filter(() => random.chance(0.35)).map((name) => [name, valueFor(name)]);
    for (const output of g.node(type, operands, random.pick([1, 1, 1, 2, 3]), Object.fromEntries(given)))
      g.output(output);
  };
  return model(build, { opset: random.pick([1, 6, 10, 13, 18, 23, 23]) });
}
