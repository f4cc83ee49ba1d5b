import { expect, test } from "vitest";
import { f32, i64, model, openInRt, useTemporaryCache, valuesOf } from "../../support/onnx/index.ts";

useTemporaryCache();

test("the real frequencies of an STFT have the phases that PyTorch gives them", async () => {
  const file = model((g) => {
    const whole = g.op("STFT", [g.input("signal", "f32", [1, 12, 1]), i64(6), undefined, i64(6)]);
    const spectrum = g.op("Gather", [whole, i64([0, 3])], { axis: 2 });
    const [x, y] = [0, 1].map((part) => g.op("Gather", [spectrum, i64(part)], { axis: 3 }));
    // As PyTorch exports atan2.
    const angle = g.op("Atan", [g.op("Div", [y, x])]);
    const turned = g.op("Add", [angle, g.op("Where", [g.op("Greater", [y, f32(0)]), f32(Math.PI), f32(-Math.PI)])]);
    g.output(g.node("Where", [g.op("Less", [x, f32(0)]), turned, angle], ["phases"])[0]);
  });
  using own = await openInRt(file);
  const { phases } = await own.run({ signal: f32([-3, -1, -3, -1, -3, -1, 0, 0, 0, 0, 0, 0], [1, 12, 1]) });
  expect(valuesOf(phases)).toEqual([Math.PI, Math.PI, 0, 0].map((each) => expect.closeTo(each, 5)));
});
