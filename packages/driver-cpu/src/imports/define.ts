/** The JavaScript value of each scalar type that a kernel can pass. */
export interface ScalarTypes {
  i8: number;
  i16: number;
  i32: number;
  i64: bigint;
  index: number;
  f32: number;
  f64: number;
}

/**
 * An array stands for two of the function's arguments in MLIR: a bare pointer and an offset in elements. It runs from
 * there to the end of its buffer, and is detached when the function returns.
 */
export interface ArrayTypes {
  "i8[]": Int8Array;
  "i16[]": Int16Array;
  "i32[]": Int32Array;
  "i64[]": BigInt64Array;
  "f32[]": Float32Array;
  "f64[]": Float64Array;
}

export type ParameterType = keyof ScalarTypes | keyof ArrayTypes;

type Arguments<Types extends readonly ParameterType[]> = {
  -readonly [Index in keyof Types]: (ScalarTypes & ArrayTypes)[Types[Index]];
};

/** A function for kernels to call. A plugin module exports it under the name that they import. */
export interface KernelImport {
  readonly parameters: readonly ParameterType[];
  readonly result: keyof ScalarTypes | undefined;
  readonly run: (...values: never) => unknown;
}

/** `run` must be synchronous. If it throws, the kernel's call fails. */
export function kernelImport<
  const Types extends readonly ParameterType[],
  Result extends keyof ScalarTypes | undefined = undefined,
>(
  signature: { readonly parameters: Types; readonly result?: Result },
  run: (...values: Arguments<Types>) => Result extends keyof ScalarTypes ? ScalarTypes[Result] : void,
): KernelImport {
  return { parameters: signature.parameters, result: signature.result, run };
}
