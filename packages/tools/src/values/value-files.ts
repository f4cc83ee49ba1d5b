import { RtError } from "@rt/base";
import { formatCommand, sniff } from "@rt/base/internal";
import { elementCount } from "@rt/hal/internal";
import { withContext } from "../failure.ts";
import { readWhole } from "../files.ts";
import { loadFormats } from "../lazy.ts";
import { plural } from "../text.ts";
import { typeNamed } from "./codec.ts";
import { type ArrayType, formatType, type HostArray, sizeOf, typesAgree } from "./value.ts";

interface OpenFile {
  readonly bytes: Uint8Array;
  /** Set for a .npy file. */
  readonly arrays: readonly HostArray[] | undefined;
  /** In arrays or in bytes. */
  position: number;
  farthest: number;
}

const invalid = (message: string): RtError => new RtError("INVALID_ARGUMENT", message);

/** NumPy has no bf16, f8 or packed types, so people save their bits as integers. */
function holdsBitsOf(stored: HostArray, stated: ArrayType): boolean {
  const isBeyondNumpy = /^(bf16|f8)/.test(stated.dtype) || typeNamed(stated.dtype).bits < 8;
  const fills = stored.bytes.length === sizeOf(stated);
  return isBeyondNumpy && fills && /^([su]?i|\*)(8|16)$/.test(stored.dtype);
}

/** The files that values come from. `@path` reads from the start, and `+path` and `*path` from where the last read ended. */
export class ValueFiles {
  private readonly files = new Map<string, OpenFile>();

  /** For `@x.npy`, `+x.npy` and `*x.npy`. */
  readArrays(reference: string, path: string): HostArray[] {
    const file = this.open(reference, path);
    if (!file.arrays) {
      const { kind, description } = sniff(file.bytes);
      const mayBeRaw = kind === "unknown" && !path.endsWith(".npy");
      const advice = mayBeRaw ? `; give raw bytes a shape and type, as in ${formatCommand([`2x3xf32=@${path}`])}` : "";
      throw invalid(`expected a .npy file, but "${path}" is ${description}${advice}`);
    }
    if (reference !== "*") return [this.nextArray(file, path)];
    const rest = file.arrays.slice(file.position);
    file.position = file.arrays.length;
    return rest;
  }

  /** For `2x3xf32=@x.bin`, where the file may also be a .npy file. */
  readTyped(type: ArrayType, reference: string, path: string): HostArray {
    const file = this.open(reference, path);
    if (file.arrays) {
      const stored = this.nextArray(file, path);
      const fits = typesAgree(stored.dtype, type.dtype) && elementCount(stored.shape) === elementCount(type.shape);
      if (fits || holdsBitsOf(stored, type)) return { ...type, bytes: stored.bytes };
      throw invalid(`expected ${formatType(type)}, but "${path}" holds ${formatType(stored)}`);
    }

    const length = sizeOf(type);
    const left = file.bytes.length - file.position;
    const { kind, description } = sniff(file.bytes);
    if (length !== file.bytes.length && ["lfs-pointer", "html", "mlir"].includes(kind)) {
      throw invalid(`expected raw ${formatType(type)}, but "${path}" is ${description}`);
    }
    if (length > left) {
      const found = `"${path}" has ${left}${file.position > 0 ? " left" : ""}`;
      throw new RtError("OUT_OF_RANGE", `${formatType(type)} takes ${plural(length, "byte")}, but ${found}`);
    }
    file.position += length;
    file.farthest = Math.max(file.farthest, file.position);
    return { ...type, bytes: file.bytes.subarray(file.position - length, file.position) };
  }

  /** Bytes left over in a raw file often mean that the stated shape or type is wrong. */
  describeUnreadBytes(): string[] {
    return [...this.files]
      .filter(([, { arrays, bytes, farthest }]) => !arrays && farthest < bytes.length)
      .map(([path, { bytes, farthest }]) => `only ${farthest} of the ${bytes.length} bytes of "${path}" were used`);
  }

  private nextArray(file: OpenFile, path: string): HostArray {
    const array = file.arrays?.[file.position];
    if (!array)
      throw new RtError("OUT_OF_RANGE", `"${path}" has no array left after ${plural(file.position, "array")}`);
    file.position++;
    return array;
  }

  private open(reference: string, path: string): OpenFile {
    let file = this.files.get(path);
    if (!file) {
      const bytes = readWhole(path, "the file");
      // The reader of .npy files says what to do with a .npz, whose bytes would pass for raw ones.
      const isNumpy = sniff(bytes).kind === "npy" || path.endsWith(".npz");
      const arrays = isNumpy ? withContext(`in "${path}"`, () => loadFormats().decodeNpy(bytes)) : undefined;
      this.files.set(path, (file = { bytes, arrays, position: 0, farthest: 0 }));
    }
    if (reference === "@") file.position = 0;
    return file;
  }
}
