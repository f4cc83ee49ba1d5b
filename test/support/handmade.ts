// Files built from the formats' descriptions, with none of the package's own writers.
export function u32(...values: number[]): Buffer {
  return Buffer.from(Uint32Array.from(values).buffer);
}

export function u64(...values: number[]): Buffer {
  return Buffer.from(BigUint64Array.from(values, BigInt).buffer);
}

export function padTo(bytes: Buffer, alignment: number): Buffer {
  return Buffer.concat([bytes], Math.ceil(bytes.length / alignment) * alignment);
}

export function npyFile(header: string, data: Uint8Array = new Uint8Array(0), version: number = 1): Buffer {
  const length = u32(header.length + 1).subarray(0, version === 1 ? 2 : 4);
  return Buffer.concat([
    Buffer.from("\x93NUMPY", "latin1"),
    Buffer.of(version, 0),
    length,
    Buffer.from(`${header}\n`),
    data,
  ]);
}

export function npyHeader(descr: string, shape: string, fortranOrder: boolean = false): string {
  return `{'descr': '${descr}', 'fortran_order': ${fortranOrder ? "True" : "False"}, 'shape': ${shape}, }`;
}

export function safetensorsFile(table: object, data: Uint8Array): Buffer {
  const json = Buffer.from(JSON.stringify(table));
  return Buffer.concat([u64(json.length), json, data]);
}

export function ggufString(text: string): Buffer {
  return Buffer.concat([u64(Buffer.byteLength(text)), Buffer.from(text)]);
}

export interface GgufTensor {
  readonly name: string;
  /** Innermost first, as the file has them. */
  readonly sizes: number[];
  readonly type: number;
  readonly offset: number;
}

export function ggufFile(
  metadata: Buffer[][],
  tensors: GgufTensor[],
  data: Uint8Array,
  alignment: number = 32,
): Buffer {
  const table = tensors.flatMap(({ name, sizes, type, offset }) => [
    ggufString(name),
    u32(sizes.length),
    u64(...sizes),
    u32(type),
    u64(offset),
  ]);
  const head = [Buffer.from("GGUF"), u32(3), u64(tensors.length, metadata.length), ...metadata.flat(), ...table];
  return Buffer.concat([padTo(Buffer.concat(head), alignment), data]);
}
