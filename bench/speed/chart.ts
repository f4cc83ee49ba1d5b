// Ratios of times as an SVG picture: a bar for each, and the peer's time as a line.
const [LEFT, TOP, ROW, SCALE] = [190, 50, 24, 400];

/** A string is a heading. */
export type ChartRow = string | readonly [label: string, ratio: number];

export function drawChart(title: string, peer: string, rows: readonly ChartRow[]): string {
  const bottom = TOP + ROW * rows.length;
  const bars = rows.map((row, index) => {
    const y = TOP + ROW * index;
    if (typeof row === "string") return `<text x="10" y="${y + 16}" font-weight="bold">${row}</text>`;
    const [label, ratio] = row;
    const width = Math.round(SCALE * Math.min(ratio, 1.15));
    return [
      `<text x="${LEFT - 8}" y="${y + 14}" text-anchor="end">${label}</text>`,
      `<rect x="${LEFT}" y="${y}" width="${width}" height="18" fill="${ratio > 1 ? "#c44" : "#37a"}"/>`,
      `<text x="${LEFT + width + 4}" y="${y + 14}">${ratio.toFixed(2)}</text>`,
    ].join("");
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="690" height="${bottom + 12}" font-family="sans-serif" font-size="13">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    `<text x="10" y="20" font-weight="bold">${title}</text>`,
    ...bars,
    `<path d="M${LEFT + SCALE} ${TOP - 6}V${bottom}" stroke="#000"/>`,
    `<text x="${LEFT + SCALE}" y="${TOP - 10}" text-anchor="middle">${peer}</text>`,
    "</svg>\n",
  ].join("\n");
}
