// A written module, for one set of input shapes. It takes the same file of weights.

const DIMENSION = /hal\.buffer_view\.dim<%input(\d+) : !hal\.buffer_view>\[(\d+)\]/g;

/**
 * Every size follows from the inputs' dimensions. Once those are constants, the compiler records the commands once,
 * rather than in each call. A call with other shapes fails.
 */
export function specialize(mlir: string, shapes: readonly (readonly number[])[]): string {
  return mlir.replace(
    DIMENSION,
    (_, input: string, axis: string) => `arith.constant ${shapes[Number(input)][Number(axis)]}`,
  );
}
