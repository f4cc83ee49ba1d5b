import { softmax } from "@rt/kernels/internal";
import { load, openDevice, tensor } from "@rt/runtime";
import { expect, test } from "vitest";
import { compileFixture } from "../../../test/support/toolchain.ts";
import { fixture, runScript } from "./support.ts";

/** Calls `symbol` as a softmax of 3 rows of 2, on 5 workgroups. */
function compileCalling(symbol) {
  const types = "memref<f32>, index, memref<f32>, index, index, index, index, index";
  const pointer = (name) => `
    %${name}m = stream.binding.subspan %${name}[%c0] : !stream.binding -> memref<1xf32>
    %${name}p, %${name}o, %${name}z, %${name}s = iree_codegen.extract_strided_metadata %${name}m
      : memref<1xf32> -> memref<f32>, index, index, index`;
  const text = `
    stream.executable private @rows {
      stream.executable.export public @rows workgroups(%n: index) -> (index, index, index) {
        %c1 = arith.constant 1 : index
        stream.return %n, %c1, %c1 : index, index, index
      }
      builtin.module {
        func.func private @${symbol}(${types}) attributes {llvm.bareptr = true}
        func.func @rows(%x: !stream.binding, %y: !stream.binding) {
          %c0 = arith.constant 0 : index
          %c2 = arith.constant 2 : index
          %c3 = arith.constant 3 : index
          %group = stream.dispatch.workgroup.id[0] : index
          %groups = stream.dispatch.workgroup.count[0] : index ${pointer("x")} ${pointer("y")}
          func.call @${symbol}(%xp, %xo, %yp, %yo, %c3, %c2, %group, %groups) : (${types}) -> ()
          return
        }
      }
    }
    func.func @main(%x: tensor<6xf32>) -> tensor<6xf32> {
      %c5 = arith.constant 5 : index
      %y = flow.dispatch @rows::@rows[%c5](%x) : (tensor<6xf32>) -> tensor<6xf32>
      return %y : tensor<6xf32>
    }`;
  return compileFixture({ text });
}

const path = await compileCalling(softmax.symbol);

test.each(["local-sync", "local-task"])("%s gives a module rt's kernels with no option", async (name) => {
  using device = await openDevice(name);
  using model = await load(path, { device });
  using x = tensor(Float32Array.of(7, 7, 1, -Infinity, -Infinity, 2), [6]);
  using y = model.callSync("main", [x]);
  expect([...y.readSync()]).toEqual([0.5, 0.5, 1, 0, 0, 1]);
});

test("a kernel of a later release is refused with the remedy", async () => {
  await expect(load(await compileCalling("rt_softmax_v99"))).rejects.toThrow(/kernel rt_softmax_v99, .*update rt/);
});

test("the addon is loaded only for a module that needs it", async () => {
  const paths = [await compileFixture(fixture("long.mlir")), path];
  const { stdout } = await runScript(`(async () => {
    for (const path of ${JSON.stringify(paths)}) {
      (await require("@rt/runtime").load(path)).dispose();
      console.log(require("node:fs").readFileSync("/proc/self/maps", "utf8").includes("rt_kernels.node"));
    }
  })()`);
  expect(stdout).toBe("false\ntrue");
});

test.each([
  ["portable", /^loaded$/],
  ["sse9", /RT_INSTRUCTION_SET.*portable.*"sse9"/],
])("RT_INSTRUCTION_SET=%s", async (RT_INSTRUCTION_SET, printed) => {
  const script = `require("@rt/runtime").load(${JSON.stringify(path)}).then(() => "loaded", String).then(console.log)`;
  expect((await runScript(script, "true", { RT_INSTRUCTION_SET })).stdout).toMatch(printed);
});
