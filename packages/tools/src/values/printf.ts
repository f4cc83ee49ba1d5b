/** `toExponential` as C has it, where a tie goes to the even digit. */
function roundToDigits(magnitude: number, digits: number): { figures: string; exponent: number } {
  let text = magnitude.toExponential(digits - 1);
  if (/[02468]\.?5e/.test(magnitude.toExponential(digits))) {
    const [exact, power] = magnitude.toExponential(60).split("e");
    if (/^50*$/.test(exact.slice(digits + 1))) text = `${exact.slice(0, digits + 1)}e${power}`;
  }
  const [figures, exponent] = text.split("e");
  return { figures: figures.replace(".", ""), exponent: Number(exponent) };
}

function scientific(figures: string, exponent: number): string {
  const power = `${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
  return `${figures[0]}${figures.length > 1 ? "." : ""}${figures.slice(1)}e${power}`;
}

function signed(value: number, format: (magnitude: number) => string): string {
  if (Number.isNaN(value)) return "nan";
  const sign = value < 0 || Object.is(value, -0) ? "-" : "";
  return sign + (Number.isFinite(value) ? format(Math.abs(value)) : "inf");
}

/** C's `%g`. */
export function formatGeneral(value: number, digits: number = 6): string {
  return signed(value, (magnitude) => {
    const { figures, exponent } = roundToDigits(magnitude, digits);
    const significant = figures.replace(/0+$/, "") || "0";
    if (exponent < -4 || exponent >= digits) return scientific(significant, exponent);
    if (exponent < 0) return `0.${"0".repeat(-exponent - 1)}${significant}`;
    const fraction = significant.slice(exponent + 1);
    return figures.slice(0, exponent + 1) + (fraction && `.${fraction}`);
  });
}

/** C's `%e`. */
export function formatScientific(value: number, decimals: number): string {
  return signed(value, (magnitude) => {
    const { figures, exponent } = roundToDigits(magnitude, decimals + 1);
    return scientific(figures, exponent);
  });
}
