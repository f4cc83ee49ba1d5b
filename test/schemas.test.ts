// The flatbuffer readers are written by hand. These tests write files from the .fbs schemas alone, and read them back.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { borrow } from "@rt/base/internal";
import { Module } from "@rt/vm";
import { inspectModule } from "@rt/vm/internal";
import { expect, test } from "vitest";
import { readExecutable } from "../packages/gpu-core/src/executable.ts";
import { decodeModule } from "../packages/tools/src/dump/tree.ts";
import { ROOT } from "./support/run-process.ts";

const { Builder } = createRequire(join(ROOT, "packages/vm/package.json"))("flatbuffers");

/** Encodes `root` by the names of a schema's fields. It knows the types that rt's schemas use, but for unions. */
function encode(schemaPath: string, root: object, identifier: string): Uint8Array {
  const text = readFileSync(join(ROOT, "packages", schemaPath), "utf8").replace(/\/\/.*/g, "");
  const types = new Map(
    Array.from(text.matchAll(/(table|struct) (\w+) \{([^}]*)\}/g), ([, kind, name, body]) => {
      const fields = Array.from(body.matchAll(/(\w+): ([\w[\]]+)/g), ([, field, type]) => ({ field, type }));
      return [name, { isStruct: kind === "struct", fields }];
    }),
  );
  const builder = new Builder();
  const bitsOf = (type: string) => /^u?int(\d+)$/.exec(type)?.[1];
  const isInline = (type: string) => bitsOf(type) || types.get(type)?.isStruct;
  const sizeOf = (type: string) =>
    isInline(type)
      ? Number(bitsOf(type)) / 8 || types.get(type).fields.reduce((sum, each) => sum + sizeOf(each.type), 0)
      : 4;

  function add(type: string, value) {
    if (!isInline(type)) return builder.addOffset(value);
    if (bitsOf(type)) return builder[`addInt${bitsOf(type)}`](bitsOf(type) === "64" ? BigInt(value) : value);
    builder.prep(4, sizeOf(type));
    for (const each of types.get(type).fields.toReversed()) add(each.type, value[each.field] ?? 0);
  }

  /** Writes what lies outside its parent, and gives what `add` then takes. */
  function prepare(type: string, value) {
    if (isInline(type)) return value;
    if (type === "string") return builder.createString(value);
    if (type.startsWith("[")) {
      const item = type.slice(1, -1);
      const items = value.map((each) => prepare(item, each));
      builder.startVector(sizeOf(item), items.length, 8);
      for (const each of items.reverse()) add(item, each);
      return builder.endVector();
    }
    const { fields } = types.get(type);
    expect(fields.map(({ field }) => field)).toEqual(expect.arrayContaining(Object.keys(value)));
    const prepared = fields.map((each) => (each.field in value ? prepare(each.type, value[each.field]) : undefined));
    builder.startObject(fields.length);
    fields.forEach(
      (each, slot) => prepared[slot] !== undefined && (add(each.type, prepared[slot]), builder.slot(slot)),
    );
    return builder.endObject();
  }

  builder.finish(prepare(/root_type (\w+)/.exec(text)[1], root), identifier);
  return builder.asUint8Array();
}

/** A block that only returns. */
const BYTECODE = [0x79, 0x5a, 0, 0];

test("a module is read as module.fbs says", () => {
  const flatbuffer = encode(
    "vm/schema/module.fbs",
    {
      name: "sample",
      version: 7,
      features: 3,
      attributes: [{ key: "k", value: "v" }],
      types: [{ name: "i32" }],
      dependencies: [{ name: "hal", minimum_version: 5, flags: 2 }],
      imports: [{ name: "hal.f", signature: { convention: "0i_v" }, flags: 2 }],
      exports: [{ name: "main", function: 0 }],
      signatures: [{ convention: "0v_v", attributes: [{ key: "a", value: "b" }] }],
      rodata: [
        { compression: 1, inline_bytes: [1, 2, 3] },
        { offset: 8, length: 9 },
      ],
      globals: { byte_count: 12, ref_count: 13 },
      functions: [{ offset: 0, length: BYTECODE.length, features: 1, block_count: 1, slot_count: 4, ref_count: 6 }],
      bytecode_version: 17 << 16,
      bytecode: BYTECODE,
    },
    "IREE",
  );
  using module = Module.copy(
    Buffer.concat([Buffer.from(Uint32Array.of(flatbuffer.length).buffer), flatbuffer, Buffer.alloc(128)]),
  );
  expect(module).toMatchObject({
    name: "sample",
    version: 7,
    bytecodeVersion: { major: 17 },
    dependencies: [{ name: "hal", minimumVersion: 5, optional: true }],
    imports: [{ name: "hal.f", signature: "i_v", optional: true }],
    exports: [{ name: "main", signature: "v_v", attributes: { a: "b" } }],
  });
  expect(inspectModule(module).embeddedRodata).toEqual([Uint8Array.of(1, 2, 3)]);
  expect(borrow(module, Module, "module").definition).toMatchObject({
    features: 3,
    attributes: { k: "v" },
    types: ["i32"],
    rodata: [{ length: 3 }, { externalOffset: 8, length: 9 }],
    globalBytes: 12,
    globalRefs: 13,
    functions: [{ length: BYTECODE.length, features: 1, blockCount: 1, slotCount: 4, refCount: 6 }],
  });
  // `rt dump` reads the same slots, under the names that IREE's tool prints.
  expect(decodeModule(flatbuffer)).toMatchObject({
    name: "sample",
    version: 7,
    attrs: [{ key: "k", value: "v" }],
    types: [{ full_name: "i32" }],
    dependencies: [{ name: "hal", minimum_version: 5, flags: "OPTIONAL" }],
    imported_functions: [{ full_name: "hal.f", signature: { calling_convention: "0i_v" } }],
    exported_functions: [{ local_name: "main" }],
    rodata_segments: [{ embedded_data: Buffer.of(1, 2, 3) }, { external_data_offset: 8, external_data_length: 9 }],
    module_state: { global_bytes_capacity: 12, global_ref_count: 13 },
    function_descriptors: [{ block_count: 1, i32_register_count: 4, ref_register_count: 6 }],
    bytecode_version: 17 << 16,
  });
});

test("a GPU executable is read as executable.fbs says", () => {
  const kernel = {
    image: 1,
    name: "k",
    block: { x: 2, y: 3, z: 4 },
    dynamic_shared_bytes: 5,
    constant_count: 6,
    binding_flags: [0, 0],
  };
  const bytes = encode(
    "gpu-core/schema/executable.fbs",
    { kernels: [kernel], images: [{ bytes: "a" }, { bytes: "bc" }] },
    "HIP1",
  );
  expect(readExecutable(bytes, "HIP1")).toEqual({
    images: [Buffer.from("a"), Buffer.from("bc")],
    kernels: [{ name: "k", image: 1, block: [2, 3, 4], sharedBytes: 5, constantCount: 6, bindingCount: 2 }],
  });
});
