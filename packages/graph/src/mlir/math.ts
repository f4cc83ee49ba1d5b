// Functions of floats that the compiler lacks in f64, or computes badly: its sine drifts from 100 on, its asinh of a
// negative number cancels to -Infinity, and its power of one is NaN.
import type { Code } from "./code.ts";

export type Float = "f32" | "f64";
/** A value's name, or a constant. */
type Term = string | number;

/** Writes scalar operations on one type. */
class Floats {
  constructor(
    readonly code: Code,
    readonly type: Float,
  ) {}

  apply(operation: string, ...terms: Term[]): string {
    const names = terms.map((term) => (typeof term === "number" ? this.code.constant(this.type, term) : term));
    return this.code.define(`${operation} ${names.join(", ")} : ${this.type}`);
  }

  add = (a: Term, b: Term): string => this.apply("arith.addf", a, b);
  sub = (a: Term, b: Term): string => this.apply("arith.subf", a, b);
  mul = (a: Term, b: Term): string => this.apply("arith.mulf", a, b);
  div = (a: Term, b: Term): string => this.apply("arith.divf", a, b);
  neg = (a: Term): string => this.apply("arith.negf", a);
  abs = (a: Term): string => this.apply("math.absf", a);
  less = (a: Term, b: Term): string => this.apply("arith.cmpf olt,", a, b);
  equal = (a: Term, b: Term): string => this.apply("arith.cmpf oeq,", a, b);
  select = (holds: string, a: Term, b: Term): string => this.apply("arith.select", holds, a, b);
  /** LLVM crashes on a `select` of this in f64 for AMD GPUs, so it comes last. */
  withSignOf = (a: Term, signed: Term): string => this.apply("math.copysign", a, signed);

  /** The function in the form that is right for this type. */
  call(name: string, x: string): string {
    return writeMath(this.code, name, this.type, [x]);
  }

  convert(x: string, to: Float): string {
    if (to === this.type) return x;
    return this.code.define(`arith.${to === "f64" ? "extf" : "truncf"} ${x} : ${this.type} to ${to}`);
  }

  /** 1 + x * ratio(1) * (1 + x * ratio(2) * ...). */
  series(x: string, terms: number, ratio: (index: number) => number): string {
    let sum: Term = 1;
    for (let index = terms; index > 0; index--) sum = this.add(1, this.mul(this.mul(x, ratio(index)), sum));
    return sum as string;
  }

  /** What is left after the multiples of a power of two. */
  modulo(x: string, divisor: number): string {
    return this.sub(x, this.mul(this.call("floor", this.mul(x, 1 / divisor)), divisor));
  }
}

/** Their sum is pi/2 to 100 bits, and the first two are so short that their multiples are exact. */
const HEAD = Math.fround(Math.PI / 2);
const QUARTER_TURN = [HEAD, Math.PI / 2 - HEAD, Math.cos(Math.PI / 2)];

/** The angle is reduced in f64, which keeps all the digits up to 1e9 and four up to here. A larger one gives NaN. */
const MAX_ANGLE = 1e12;

function sineAndCosine(f: Floats, x: string): [sine: string, cosine: string] {
  const wide = new Floats(f.code, "f64");
  const angle = f.convert(x, "f64");
  const turns = wide.call("floor", wide.add(wide.mul(angle, 2 / Math.PI), 0.5));
  const rest = wide.convert(
    QUARTER_TURN.reduce((left, part) => wide.sub(left, wide.mul(turns, part)), angle),
    f.type,
  );
  const near = f.select(f.less(MAX_ANGLE, f.abs(x)), NaN, rest);
  const [square, terms] = [f.mul(near, near), f.type === "f32" ? 4 : 8];
  const sine = f.mul(
    near,
    f.series(square, terms, (n) => -1 / (2 * n * (2 * n + 1))),
  );
  const cosine = f.series(square, terms, (n) => -1 / (2 * n * (2 * n - 1)));
  const quadrant = wide.convert(wide.modulo(turns, 4), f.type);
  const byQuadrant = (...values: string[]): string =>
    values.reduce((chosen, value, index) => f.select(f.equal(quadrant, index), value, chosen));
  return [byQuadrant(sine, cosine, f.neg(sine), f.neg(cosine)), byQuadrant(cosine, f.neg(sine), f.neg(cosine), sine)];
}

/** Half of e^|x|, and half of its inverse. Neither overflows before it must. */
function halfExponentials(f: Floats, x: string): [string, string] {
  const root = f.call("exp", f.mul(f.abs(x), 0.5));
  return [f.mul(f.mul(root, 0.5), root), f.div(f.div(0.5, root), root)];
}

/** Takes the largest multiple of |y| by a power of two from |x|, which is exact, for as long as there is one. */
function remainder(f: Floats, x: string, y: string): string {
  const { code } = f;
  const masked = (value: string, mask: bigint): string =>
    code.define(
      `arith.andi ${code.define(`arith.bitcast ${value} : f64 to i64`)}, ${code.constant("i64", mask)} : i64`,
    );
  const divisor = f.abs(y);
  const start = f.select(f.less(2 ** -1023, divisor), f.add(f.abs(x), f.sub(x, x)), NaN);
  const [result, tested, rest] = [code.name(), code.name(), code.name()];
  code.line(`${result} = scf.while (${tested} = ${start}) : (f64) -> f64 {`);
  code.region(() => code.statement(`scf.condition(${f.apply("arith.cmpf oge,", tested, divisor)}) ${tested} : f64`));
  code.line(`} do { ^bb0(${rest}: f64):`);
  code.region(() => {
    const bits = code.define(`arith.ori ${masked(rest, 0x7ffn << 52n)}, ${masked(divisor, (1n << 52n) - 1n)} : i64`);
    const multiple = code.define(`arith.bitcast ${bits} : i64 to f64`);
    code.statement(`scf.yield ${f.sub(rest, f.select(f.less(rest, multiple), f.mul(multiple, 0.5), multiple))} : f64`);
  });
  code.statement("}");
  return f.withSignOf(result, x);
}

/** |x| to a whole power below 64 by squaring, which is exact wherever the result can be. Any other gives `otherwise`. */
function smallPower(f: Floats, x: string, y: string, otherwise: string): string {
  let [product, square, bits]: [Term, string, string] = [1, f.abs(x), y];
  for (let bit = 0; bit < 6; bit++) {
    product = f.select(f.equal(f.modulo(bits, 2), 1), f.mul(product, square), product);
    [square, bits] = [f.mul(square, square), f.call("floor", f.mul(bits, 0.5))];
  }
  return f.select(f.equal(f.call("floor", f.modulo(y, 64)), y), product, otherwise);
}

/** From here on, 1 is lost beside a square. */
const HUGE = 1e9;

type Formula = (f: Floats, x: string, y: string) => string;

const FOR_BOTH: Readonly<Record<string, Formula | undefined>> = {
  sin: (f, x) => sineAndCosine(f, x)[0],
  cos: (f, x) => sineAndCosine(f, x)[1],
  tan: (f, x) => f.div(...sineAndCosine(f, x)),
  cosh: (f, x) => f.add(...halfExponentials(f, x)),
  sinh(f, x) {
    const small = f.mul(
      x,
      f.series(f.mul(x, x), 9, (n) => 1 / (2 * n * (2 * n + 1))),
    );
    return f.withSignOf(f.select(f.less(f.abs(x), 1), small, f.sub(...halfExponentials(f, x))), x);
  },
  asinh(f, x) {
    const [size, square] = [f.abs(x), f.mul(x, x)];
    const usual = f.call("log1p", f.add(size, f.div(square, f.add(1, f.call("sqrt", f.add(1, square))))));
    return f.withSignOf(f.select(f.less(HUGE, size), f.add(f.call("log", size), Math.LN2), usual), x);
  },
  acosh(f, x) {
    const excess = f.sub(x, 1);
    const usual = f.call("log1p", f.add(excess, f.call("sqrt", f.mul(excess, f.add(x, 1)))));
    return f.select(f.less(x, 1), NaN, f.select(f.less(HUGE, x), f.add(f.call("log", x), Math.LN2), usual));
  },
  atanh: (f, x) => f.withSignOf(f.mul(f.call("log1p", f.div(f.mul(f.abs(x), 2), f.sub(1, f.abs(x)))), 0.5), x),
  rem: (f, x, y) => (f.type === "f64" ? remainder(f, x, y) : f.apply("arith.remf", x, y)),
  pow(f, x, y) {
    // In f64, as the logarithm's error grows with the exponent.
    const wide = new Floats(f.code, "f64");
    const exponent = wide.mul(wide.call("log", f.convert(f.abs(x), "f64")), f.convert(y, "f64"));
    const near = wide.convert(wide.call("exp", exponent), f.type);
    // A whole power must be whole, as it may be cast to an integer.
    const whole = f.call("roundeven", near);
    const rounded = f.select(f.less(f.abs(f.sub(near, whole)), f.mul(near, 1e-14)), whole, near);
    const isOne = f.code.define(`arith.ori ${f.equal(y, 0)}, ${f.equal(f.abs(x), 1)} : i1`);
    const size = f.select(isOne, 1, f.type === "f64" ? smallPower(f, x, y, rounded) : rounded);
    const ofNegative = f.select(f.equal(f.call("floor", y), y), size, f.select(f.equal(x, -Infinity), size, NaN));
    return f.withSignOf(f.select(f.less(x, 0), ofNegative, size), f.select(f.equal(f.modulo(y, 2), 1), x, 1));
  },
};

const FOR_F64: Readonly<Record<string, Formula | undefined>> = {
  expm1: (f, x) =>
    f.select(
      f.less(f.abs(x), 0.5),
      f.mul(
        x,
        f.series(x, 14, (n) => 1 / (n + 1)),
      ),
      f.sub(f.call("exp", x), 1),
    ),
  log1p(f, x) {
    // The quotient undoes the rounding of the sum.
    const sum = f.add(1, x);
    const corrected = f.mul(f.call("log", sum), f.select(f.less(HUGE, x), 1, f.div(x, f.sub(sum, 1))));
    return f.select(f.equal(sum, 1), x, corrected);
  },
  tanh(f, x) {
    const drop = f.call("expm1", f.mul(f.abs(x), -2));
    return f.withSignOf(f.div(drop, f.add(drop, 2)), x);
  },
  atan(f, x) {
    // The estimate from f32, and the tangent of what that misses.
    const narrow = new Floats(f.code, "f32");
    const bounded = f.apply("arith.maximumf", f.apply("arith.minimumf", x, 1e30), -1e30);
    const estimate = narrow.convert(narrow.call("atan", f.convert(bounded, "f32")), "f64");
    const [sine, cosine] = sineAndCosine(f, estimate);
    return f.add(estimate, f.div(f.sub(f.mul(bounded, cosine), sine), f.add(cosine, f.mul(bounded, sine))));
  },
  asin: (f, x) => f.call("atan", f.div(x, f.call("sqrt", f.mul(f.sub(1, x), f.add(1, x))))),
  acos: (f, x) => f.mul(f.call("atan", f.call("sqrt", f.div(f.sub(1, x), f.add(1, x)))), 2),
  erf(f, x) {
    const square = f.mul(x, x);
    const sum = f.mul(
      x,
      f.series(square, 100, (n) => 2 / (2 * n + 1)),
    );
    const near = f.mul(f.mul(sum, f.call("exp", f.neg(square))), 2 / Math.sqrt(Math.PI));
    return f.withSignOf(f.select(f.less(6, f.abs(x)), 1, near), x);
  },
};

/** `name` is a function of the math dialect, `pow` or `rem`. */
export function writeMath(code: Code, name: string, type: Float, [x, y]: readonly string[]): string {
  const f = new Floats(code, type);
  const formula = FOR_BOTH[name] ?? (type === "f64" ? FOR_F64[name] : undefined);
  return formula ? formula(f, x, y) : f.apply(`math.${name}`, x);
}
