// What a test of ONNX models needs. test/onnx/structure.test.ts shows it in use.
export * from "./builder.ts";
export * from "./cache.ts";
export * from "./cases.ts";
export * from "./data.ts";
export * from "./encode.ts";
export * from "./run.ts";
