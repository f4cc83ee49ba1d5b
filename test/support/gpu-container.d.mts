export function writeContainer(
  identifier: string,
  images: readonly (string | Uint8Array)[],
  kernels: readonly object[],
): Buffer;
