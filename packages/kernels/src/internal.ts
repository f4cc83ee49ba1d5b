// For rt's own packages alone. Importing it does not load the addon.
export { cpuInstructionSets, loadCpuKernels } from "./cpu.ts";
export { type ElementType, floatBits, type Kernel, type ScalarName, type TensorName } from "./description.ts";
export { Activation, type EndingScalar, Residual } from "./ending.ts";
export { conv, type ConvKernel, convTranspose, depthwise, pool, PoolMode, type WindowScalar } from "./images.ts";
export { type FilterShape, packConv, packConvTranspose, packDepthwise, packedConvLength } from "./pack-filters.ts";
export {
  type Matrix,
  packedMatrixLength,
  packMatrix,
  PANEL_COLUMNS,
  type WeightFormat,
  type WeightType,
} from "./pack.ts";
export { cacheWrite, PAGE_TOKENS, pagedAttention, SEQUENCE_HEAD } from "./paged.ts";
export { attention, linear, type LinearKernel, matmul } from "./products.ts";
export { norm, rotary, softmax } from "./rows.ts";
export type { Grid } from "./grid.ts";
export { type BlockFormat, blockFormatOf, type BlockMatrix, packBlocks, packedBlocksLength } from "./pack-blocks.ts";
export { hasIntegerZeros, type IntegerMatrix, packedIntegersLength, packIntegers } from "./pack-integers.ts";
export {
  integerProduct,
  integerProductToBytes,
  type IntegerScalar,
  linearBlocks,
  MAX_QUANTIZED_DEPTH,
  quantize,
  range,
  RANGE_LENGTH,
} from "./quantized.ts";
export { Cell, MAX_HIDDEN, recurrent } from "./recurrent.ts";
export { dataCheck, MAX_FAILURE_BYTES } from "./cuda/data-check.ts";
export {
  type CudaForm,
  type CudaProgram,
  cudaSource,
  type Launch,
  type Precision,
  type Signature,
} from "./cuda/form.ts";
export { type Half, HALVES, linearOfHalves, ROUNDING_KERNELS } from "./cuda/halves.ts";
export { cudaFolder, cudaPlannerOf } from "./cuda/plans.ts";
export { Combiner, reduce, type ReducedType } from "./cuda/reduce.ts";
