// The forms of the kernels for quantized models.
import { RANGE_LENGTH } from "../quantized.ts";
import { formOf, type Planner } from "./form.ts";
import { INTEGER_TILES, launchesOf, type Product, tilesFor } from "./products.ts";

/** With more rows, a tile gains more from widening each weight once. */
const MAX_ROWS_ONE_BY_ONE = 8;

export const planBlocks: Planner = ({ rows, columns, bits }, math, precision) => {
  const [name, header] = [`linear_${bits as number}_bits`, "blocks.cuh"];
  const product: Product = {
    name,
    header,
    weightBytes: 4,
    call: (first) => `LinearBlocks<${first}, ${bits as number}>`,
  };
  const byRows = {
    form: formOf(`${name}_by_rows`, header, `LinearBlocksByRows<256, ${bits as number}>`, 256, 512),
    suits: math.atMost(rows, MAX_ROWS_ONE_BY_ONE),
    blocks: math.product([rows, math.ceilDiv(columns, 16)]),
  };
  const tiles = tilesFor(precision).filter(([{ shape }]) => shape[0] >= MAX_ROWS_ONE_BY_ONE);
  return { launches: [byRows, ...launchesOf(product, tiles, [1, rows, columns], math)] };
};

export const planIntegers =
  (name: string, ending: "Ending" | "Requantization"): Planner =>
  ({ batch, height, width, outHeight, outWidth, outChannels }, math) => {
    const product: Product = {
      name,
      header: "integers.cuh",
      weightBytes: 4,
      call: (first) => `IntegerProduct<${first}, ${ending}>`,
    };
    const pixels = math.product([batch, outHeight, outWidth]);
    return {
      launches: launchesOf(product, INTEGER_TILES, [1, pixels, outChannels], math),
      counts: [pixels, math.product([batch, height, width])],
    };
  };

export const planRange: Planner = () => ({
  launches: [{ form: formOf("range", "quantize.cuh", "Range<1024>", 1024, 256), suits: 1, blocks: RANGE_LENGTH / 2 }],
});

export const planQuantize: Planner = ({ length }, math) => ({
  launches: [
    { form: formOf("quantize", "quantize.cuh", "Quantize<256>", 256), suits: 1, blocks: math.ceilDiv(length, 4 * 256) },
  ],
});
