const DECIMAL = /^[+-]?(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d+))?f?$/i;
const HEXADECIMAL_FLOAT = /^[+-]?0x(?=\.?[\da-f])([\da-f]*)\.?([\da-f]*)(?:p([+-]?\d+))?$/i;

/** A float as C's `strtod` reads it, or undefined. */
export function parseFloatText(text: string): number | undefined {
  if (DECIMAL.test(text)) return parseFloat(text);
  const sign = text.startsWith("-") ? -1 : 1;
  if (/^[+-]?inf(inity)?$/i.test(text)) return sign * Infinity;
  if (/^[+-]?nan$/i.test(text)) return NaN;
  const [, whole, fraction, power = "0"] = HEXADECIMAL_FLOAT.exec(text) ?? [];
  if (whole === undefined) return undefined;
  return sign * (parseInt(whole + fraction, 16) / 16 ** fraction.length) * 2 ** Number(power);
}

/** Whether the magnitude that `text` spells is above (1), below (-1) or exactly (0) that of `rounded`, its double. */
export function roundingDirection(text: string, rounded: number): number {
  const [, whole, fraction, power = "0"] = DECIMAL.exec(text) ?? [];
  if (whole === undefined) return 0;
  let doublings = 0;
  let scaled = Math.abs(rounded);
  for (; !Number.isInteger(scaled); doublings++) scaled *= 2;
  const tens = Number(power) - fraction.length;
  const spelt = (BigInt(whole + fraction) * 10n ** BigInt(Math.max(tens, 0))) << BigInt(doublings);
  const held = BigInt(scaled) * 10n ** BigInt(Math.max(-tens, 0));
  return Math.sign(Number(spelt - held));
}

/** An integer as C's `strtol` reads it, so with 0x for hexadecimal and a leading 0 for octal, or undefined. */
export function parseIntegerText(text: string): bigint | undefined {
  const [, sign, digits] = /^([+-]?)(0x[\da-f]+|0[0-7]*|[1-9]\d*)(?:\.0*)?$/i.exec(text) ?? [];
  if (digits === undefined) return undefined;
  const magnitude = BigInt(/^0\d/.test(digits) ? `0o${digits}` : digits);
  return sign === "-" ? -magnitude : magnitude;
}
