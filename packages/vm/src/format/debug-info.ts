import { RtError } from "@rt/base";
import { Flatbuffer, type Table } from "./flatbuffer.ts";

/** The members of `Location` in schema/module.fbs. */
const LOCATION = { callSite: 1, sourcePosition: 2, fused: 3, named: 4 } as const;
/** The slots of `DebugInfo`. A vector of unions takes two. */
const SLOT = { locationKinds: 0, locations: 1, functions: 2 } as const;
/** Locations refer to each other, in a damaged module even in a circle. */
const MAX_LOCATIONS_VISITED = 256;

/** Names and source lines, read when they are asked for. What is missing or unreadable is undefined. */
export class DebugInfo {
  private readonly flatbuffer: Uint8Array;
  private readonly slot: number;
  private readonly functionCount: number;

  /** `slot` is where the root table keeps the debug information. */
  constructor(flatbuffer: Uint8Array, slot: number, functionCount: number) {
    this.functionCount = functionCount;
    this.flatbuffer = flatbuffer;
    this.slot = slot;
  }

  functionName(ordinal: number): string | undefined {
    return this.read((info) => this.sourceMap(info, ordinal)?.string(0) || undefined);
  }

  /** The source of the instruction that starts at `offset`, as in `model.mlir:5:3`. */
  location(ordinal: number, offset: number): string | undefined {
    return this.read((info) => {
      const map = this.sourceMap(info, ordinal)?.vector(1, 8);
      if (!map) return undefined;
      const { buffer } = info.file;
      // Old compilers also list operations that became no instruction, at the offset of the next. The last is the real one.
      for (let index = map.count - 1; index >= 0; index--) {
        const entry = map.start + 8 * index;
        if (buffer.readInt32(entry) <= offset) return firstSourcePosition(info, buffer.readInt32(entry + 4));
      }
      return undefined;
    });
  }

  /** Compilers from 3.11 write each function's map over the first, so the only one left is the last function's. */
  private sourceMap(info: Table, ordinal: number): Table | undefined {
    if (info.vector(SLOT.functions, 4).count !== 1) return info.element(SLOT.functions, ordinal);
    return ordinal === this.functionCount - 1 ? info.element(SLOT.functions, 0) : undefined;
  }

  private read<T>(reader: (info: Table) => T): T | undefined {
    try {
      const info = new Flatbuffer(this.flatbuffer).root.table(this.slot);
      return info && reader(info);
    } catch (error) {
      if (error instanceof RtError) return undefined;
      throw error;
    }
  }
}

function childrenOf(kind: number, location: Table): number[] {
  if (kind === LOCATION.callSite) return [location.uint32(0), location.uint32(1)];
  if (kind === LOCATION.named) return [location.uint32(1)];
  const { start, count } = location.vector(1, 4);
  const length = Math.min(count, MAX_LOCATIONS_VISITED);
  return Array.from({ length }, (_, index) => location.file.buffer.readUint32(start + 4 * index));
}

function firstSourcePosition(info: Table, root: number): string | undefined {
  const kinds = info.vector(SLOT.locationKinds, 1);
  const pending = [root];
  for (let visited = 0; visited < MAX_LOCATIONS_VISITED && pending.length > 0; visited++) {
    const index = pending.pop() as number;
    const kind = index >= 0 && index < kinds.count ? info.file.buffer.readUint8(kinds.start + index) : 0;
    const location = kind >= LOCATION.callSite && kind <= LOCATION.named && info.element(SLOT.locations, index);
    if (!location) continue;
    if (kind === LOCATION.sourcePosition) return `${location.string(0)}:${location.uint32(1)}:${location.uint32(2)}`;
    pending.push(...childrenOf(kind, location).reverse());
  }
  return undefined;
}
