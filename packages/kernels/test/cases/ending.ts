import { Activation, Residual } from "@rt/kernels/internal";
import { SUM_ERROR } from "./random.ts";

/** By a series whose terms are all positive, so that it is exact to nearly 64 bits. */
function erf(x) {
  if (!(Math.abs(x) < 6)) return Math.sign(x);
  let sum = 0;
  for (let n = 1, term = x; Math.abs(term) > 1e-18 * Math.abs(sum); n++) {
    sum += term;
    term *= (2 * x * x) / (2 * n + 1);
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
}

const sigmoid = (x) => 1 / (1 + Math.exp(-x));
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

export const ACTIVATIONS = {
  none: (x) => x,
  clamp,
  leakyRelu: (x, alpha) => (x < 0 ? alpha * x : x),
  gelu: (x) => (x * (1 + erf(x / Math.SQRT2))) / 2,
  geluTanh: (x) => (x * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x ** 3)))) / 2,
  swish: (x, alpha) => x * sigmoid(alpha * x),
  sigmoid,
  tanh: Math.tanh,
  hardSigmoid: (x, alpha, beta) => clamp(alpha * x + beta, 0, 1),
  hardSwish: (x, alpha, beta) => x * clamp(alpha * x + beta, 0, 1),
};

export function randomActivation(random, name) {
  const [alpha, beta] =
    name === "clamp"
      ? [random.pick([0, -1, -Infinity]), random.pick([0.5, 6, Infinity])]
      : [random.pick([0.25, 1, 1.75]), 0.5];
  return { scalars: { activation: Activation[name], alpha, beta }, apply: (x) => ACTIVATIONS[name](x, alpha, beta) };
}

/** Completes a case from its sums, and the sums of their terms' sizes. */
export function withEnding(random, { kernel, scalars, tensors }, sums, sizes, columns) {
  const activation = randomActivation(random, random.pick(["none", "clamp", random.pick(Object.keys(ACTIVATIONS))]));
  const [hasBias, residualMode] = [random.flag(), random.pick(Object.values(Residual))];
  const bias = random.floats(hasBias ? columns : 0);
  const residual = random.spoil(random.floats(residualMode === Residual.none ? 0 : sums.length));
  const added = (mode, i) => (residualMode === mode ? residual[i] : 0);
  return {
    kernel,
    scalars: { ...scalars, ...activation.scalars, hasBias, residualMode },
    tensors: { ...tensors, bias, residual },
    expected: sums.map((sum, i) => {
      const biased = sum + (hasBias ? bias[i % columns] : 0);
      return activation.apply(biased + added(Residual.beforeActivation, i)) + added(Residual.afterActivation, i);
    }),
    bound: sizes.map((size) => SUM_ERROR * (size + 2)),
  };
}
