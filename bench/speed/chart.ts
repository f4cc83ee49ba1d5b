// The comparison with IREE as an SVG picture: a bar for each row, and IREE's time as a line.
import { ratioOf } from "./measure.ts";
import type { Comparison } from "./table.ts";

const [LEFT, TOP, ROW, SCALE] = [190, 50, 24, 400];

export function drawChart(machine: string, comparisons: readonly Comparison[]): string {
  const bottom = TOP + ROW * comparisons.length;
  const bars = comparisons.map(({ name, device, rt, iree }, index) => {
    const ratio = ratioOf(rt.wall, iree.wall).median;
    const [y, width] = [TOP + ROW * index, Math.round(SCALE * Math.min(ratio, 1.2))];
    return [
      `<text x="${LEFT - 8}" y="${y + 14}" text-anchor="end">${name}, ${device}</text>`,
      `<rect x="${LEFT}" y="${y}" width="${width}" height="18" fill="${ratio > 1 ? "#c44" : "#37a"}"/>`,
      `<text x="${LEFT + width + 4}" y="${y + 14}">${ratio.toFixed(2)}</text>`,
    ].join("");
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="690" height="${bottom + 12}" font-family="sans-serif" font-size="13">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="10" y="20" font-weight="bold">rt's time for a call, as a share of IREE's (${machine})</text>`,
    ...bars,
    `<path d="M${LEFT + SCALE} ${TOP - 6}V${bottom}" stroke="#000"/>`,
    `<text x="${LEFT + SCALE}" y="${TOP - 10}" text-anchor="middle">IREE 3.14</text>`,
    "</svg>\n",
  ].join("\n");
}
