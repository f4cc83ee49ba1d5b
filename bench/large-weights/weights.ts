import { closeSync, fsyncSync, openSync, writeFileSync } from "node:fs";
import { DEVICES, indicesOn } from "./programs.ts";

/** Writes a .safetensors file whose data starts `misalignment` bytes past a multiple of 64. Each i32 of `w<i>` is i + 1. */
export function writeWeights(path: string, count: number, bytesEach: number, misalignment: number): void {
  const tensors = Array.from({ length: count }, (_, index) => [
    `w${index}`,
    { dtype: "I32", shape: [bytesEach / 4], data_offsets: [index * bytesEach, (index + 1) * bytesEach] },
  ]);
  const json = JSON.stringify(Object.fromEntries(tensors));
  const header = Buffer.alloc(Math.ceil((8 + json.length) / 64) * 64 + misalignment, " ");
  header.writeBigUInt64LE(BigInt(header.length - 8));
  header.write(json, 8);
  const descriptor = openSync(path, "w");
  try {
    writeFileSync(descriptor, header);
    const tensor = new Int32Array(bytesEach / 4);
    for (let index = 0; index < count; index++) writeFileSync(descriptor, tensor.fill(index + 1));
    // Otherwise the disk would still be busy during the first runs.
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** What the model's `sum` must give for each device. */
export function expectedSums(count: number, bytesEach: number): number[] {
  return Array.from({ length: DEVICES }, (_, device) =>
    indicesOn(device, count).reduce((sum, index) => (sum + Math.imul(index + 1, bytesEach / 4)) | 0, 0),
  );
}
