/** The flatbuffer of a module, under the field names that `--output=flatbuffer-json` must show. */
export type FieldType =
  | "string"
  | "int"
  | "uint"
  | "long"
  | "bytes"
  | "ints"
  | { readonly flags: readonly string[]; readonly default: number }
  | { readonly table: TableLayout }
  | { readonly tables: TableLayout }
  | { readonly structs: StructLayout }
  // A union takes two slots: its tag, then its table.
  | { readonly union: Readonly<Record<string, TableLayout>> }
  | { readonly unions: Readonly<Record<string, TableLayout>> };

/** Fields in the order of their slots. */
export type TableLayout = Readonly<Record<string, FieldType>>;

/** Fields with no padding between them: a signed integer of 2 or 4 bytes, or 4 bytes of flags. */
export type StructLayout = Readonly<Record<string, 2 | 4 | readonly string[]>>;

export const FEATURES: readonly string[] = ["EXT_F32", "EXT_F64", "YIELD", "UNWIND"];

const need: FieldType = { flags: ["REQUIRED", "OPTIONAL"], default: 1 };
const attrs: FieldType = { tables: { key: "string", value: "string" } };
const signature: TableLayout = { calling_convention: "string", attrs };

const debugDatabase: TableLayout = {
  location_table: {
    unions: {
      CallSiteLocDef: { callee: "int", caller: "int" },
      FileLineColLocDef: { filename: "string", line: "int", column: "int" },
      FusedLocDef: { metadata: "string", locations: "ints" },
      NameLocDef: { name: "string", child_location: "int" },
    },
  },
  functions: { tables: { local_name: "string", locations: { structs: { bytecode_offset: 4, location: 4 } } } },
};

export const MODULE_LAYOUT: TableLayout = {
  name: "string",
  version: "uint",
  requirements: { flags: FEATURES, default: 0 },
  attrs,
  types: { tables: { full_name: "string" } },
  dependencies: { tables: { name: "string", minimum_version: "uint", flags: need } },
  imported_functions: { tables: { full_name: "string", signature: { table: signature }, flags: need } },
  exported_functions: { tables: { local_name: "string", internal_ordinal: "int" } },
  function_signatures: { tables: signature },
  rodata_segments: {
    tables: {
      compression_type: { union: { UncompressedDataDef: {} } },
      embedded_data: "bytes",
      external_data_offset: "long",
      external_data_length: "long",
    },
  },
  rwdata_segments: { tables: { byte_size: "int" } },
  module_state: { table: { global_bytes_capacity: "int", global_ref_count: "int" } },
  function_descriptors: {
    structs: {
      bytecode_offset: 4,
      bytecode_length: 4,
      requirements: FEATURES,
      reserved: 2,
      block_count: 2,
      i32_register_count: 2,
      ref_register_count: 2,
    },
  },
  bytecode_version: "uint",
  bytecode_data: "bytes",
  debug_database: { table: debugDatabase },
};

interface Signature {
  readonly calling_convention?: string;
  readonly attrs?: readonly { readonly key?: string; readonly value?: string }[];
}

/** The part of a decoded module that the metadata shows. A field that has its default value is absent. */
export interface ModuleTree {
  readonly name: string;
  readonly version?: number;
  readonly requirements?: string;
  readonly attrs?: Signature["attrs"];
  readonly types?: readonly { readonly full_name?: string }[];
  readonly dependencies?: readonly {
    readonly name?: string;
    readonly minimum_version?: number;
    readonly flags?: string;
  }[];
  readonly imported_functions?: readonly {
    readonly full_name?: string;
    readonly signature?: Signature;
    readonly flags?: string;
  }[];
  readonly exported_functions?: readonly { readonly local_name?: string; readonly internal_ordinal?: number }[];
  readonly function_signatures?: readonly Signature[];
  readonly rodata_segments?: readonly {
    readonly compression_type?: object;
    readonly embedded_data?: Uint8Array;
    readonly external_data_offset?: number;
    readonly external_data_length?: number;
  }[];
  readonly rwdata_segments?: readonly { readonly byte_size?: number }[];
  readonly module_state?: { readonly global_bytes_capacity?: number; readonly global_ref_count?: number };
  readonly function_descriptors?: readonly {
    readonly bytecode_offset: number;
    readonly bytecode_length: number;
    readonly requirements: string | 0;
    readonly block_count: number;
    readonly i32_register_count: number;
    readonly ref_register_count: number;
  }[];
  readonly bytecode_data?: Uint8Array;
  readonly debug_database?: { readonly location_table?: readonly unknown[] };
}
