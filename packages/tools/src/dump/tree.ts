import { Flatbuffer, type Table } from "@rt/vm/kit";
import { type FieldType, MODULE_LAYOUT, type ModuleTree, type StructLayout, type TableLayout } from "./layout.ts";

/** Marks the vectors of tables, which the indented form lays out in a way of their own. */
const tableVectors = new WeakSet<object>();

function asTables<Item>(items: Item[]): Item[] {
  tableVectors.add(items);
  return items;
}

function flagNames(bits: number, names: readonly string[]): string | 0 {
  return names.filter((_, bit) => bits & (1 << bit)).join(" ") || 0;
}

function bytesAt(table: Table, slot: number, elementSize: number): Buffer {
  const { start, count } = table.vector(slot, elementSize);
  const file = table.file.buffer.bytes();
  table.file.spend(count * elementSize);
  return Buffer.from(file.buffer, file.byteOffset + start, count * elementSize);
}

function readStructs(table: Table, slot: number, layout: StructLayout): Record<string, string | number>[] {
  const widthOf = (type: StructLayout[string]): number => (type === 2 ? 2 : 4);
  const size = Object.values(layout).reduce<number>((total, type) => total + widthOf(type), 0);
  const bytes = bytesAt(table, slot, size);
  let position = 0;
  return Array.from({ length: bytes.length / size }, () => {
    const fields = Object.entries(layout).map(([name, type]) => {
      const value = bytes.readIntLE(position, widthOf(type));
      position += widthOf(type);
      return [name, typeof type === "number" ? value : flagNames(value, type)] as const;
    });
    return Object.fromEntries(fields);
  });
}

/** Undefined for a number that has its default value. */
function readField(table: Table, slot: number, type: FieldType): unknown {
  if (type === "string") return table.string(slot);
  if (type === "int") return table.uint32(slot) | 0 || undefined;
  if (type === "uint") return table.uint32(slot) || undefined;
  if (type === "long") return table.uint64(slot) || undefined;
  if (type === "bytes") return bytesAt(table, slot, 1);
  if (type === "ints") return readStructs(table, slot, { value: 4 }).map(({ value }) => value);
  if ("flags" in type)
    return table.uint32(slot) === type.default ? undefined : flagNames(table.uint32(slot), type.flags);
  if ("table" in type) return readTable(table.table(slot), type.table);
  if ("tables" in type) return asTables(table.map(slot, (element) => readTable(element, type.tables)));
  return "structs" in type ? readStructs(table, slot, type.structs) : undefined;
}

function readUnion(
  table: Table,
  slot: number,
  members: Readonly<Record<string, TableLayout>>,
  isVector: boolean,
): unknown[] {
  const tags = isVector ? [...bytesAt(table, slot, 1)] : [table.uint8(slot)];
  const names = tags.map((tag) => Object.keys(members)[tag - 1] ?? "NONE");
  const values = names.map((name, index) => {
    if (name === "NONE") return null;
    return readTable(isVector ? table.element(slot + 1, index) : table.table(slot + 1), members[name]);
  });
  return isVector ? [names, asTables(values)] : [names[0], values[0]];
}

function readTable(table: Table | undefined, layout: TableLayout): object {
  const fields: Record<string, unknown> = {};
  let slot = 0;
  for (const [name, type] of Object.entries(layout)) {
    const isUnion = typeof type === "object" && ("union" in type || "unions" in type);
    if (table?.has(slot)) {
      if (!isUnion) fields[name] = readField(table, slot, type);
      else if ("union" in type) [fields[`${name}_type`], fields[name]] = readUnion(table, slot, type.union, false);
      else [fields[`${name}_type`], fields[name]] = readUnion(table, slot, type.unions, true);
    }
    slot += isUnion ? 2 : 1;
  }
  return fields;
}

export function decodeModule(flatbuffer: Uint8Array): ModuleTree {
  return readTable(new Flatbuffer(flatbuffer).root, MODULE_LAYOUT) as ModuleTree;
}

/** JSON, on one line, or else indented from `indent`, which starts with a newline. */
export function formatTree(node: unknown, indent: string = ""): string {
  if (typeof node !== "object" || node === null) return JSON.stringify(node);
  const inner = indent && `${indent}  `;
  if (node instanceof Uint8Array) return `[${node.length > 0 ? inner : ""}${node.join(`,${inner}`)}${indent}]`;
  if (Array.isArray(node)) {
    const lead = tableVectors.has(node) ? "" : inner;
    return `[${node.map((item) => lead + formatTree(item, inner)).join()}${indent}]`;
  }
  const fields = Object.entries(node).filter(([, value]) => value !== undefined);
  return `{${fields.map(([name, value]) => `${inner}"${name}":${indent && " "}${formatTree(value, inner)}`).join()}${indent}}`;
}
