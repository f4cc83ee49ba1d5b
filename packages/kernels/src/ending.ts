/** The values of the scalar `activation`. */
export const Activation = {
  none: 0,
  /** `min(max(x, alpha), beta)`, where either bound may be infinite. NaN stays NaN. */
  clamp: 1,
  /** `x < 0 ? alpha * x : x` */
  leakyRelu: 2,
  /** `x * (1 + erf(x / sqrt(2))) / 2` */
  gelu: 3,
  /** `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2` */
  geluTanh: 4,
  /** `x * sigmoid(alpha * x)`: SiLU with 1, and quick GELU with 1.702. */
  swish: 5,
  sigmoid: 6,
  tanh: 7,
  /** `clamp(alpha * x + beta, 0, 1)` */
  hardSigmoid: 8,
  /** `x * clamp(alpha * x + beta, 0, 1)` */
  hardSwish: 9,
} as const;
export type Activation = (typeof Activation)[keyof typeof Activation];

/** The values of the scalar `residualMode`. */
export const Residual = { none: 0, beforeActivation: 1, afterActivation: 2 } as const;
export type Residual = (typeof Residual)[keyof typeof Residual];

/**
 * The scalars of the ending that products and convolutions share. It adds `bias`, which has a value for each column or
 * channel, and applies the activation. `residual` has the result's shape, and is added before or after that.
 */
export const ENDING = ["hasBias", "activation", "alpha", "beta", "residualMode"] as const;
export type EndingScalar = (typeof ENDING)[number];
export type EndingTensor = "bias" | "residual";
