import { SCALAR_TYPES } from "../values/value.ts";
import { FEATURES, type ModuleTree } from "./layout.ts";

type Rodata = NonNullable<ModuleTree["rodata_segments"]>[number];

const RULE = `//===${"-".repeat(110)}===//`;
const REF_BYTES = 16;

const right = (value: number, width: number): string => String(value).padStart(width);
const hex = (value: number, width: number = 0): string => value.toString(16).toUpperCase().padStart(width, "0");
const heading = (title: string): string[] => [RULE, `// ${title}`, RULE];

/** A titled list and a blank line, or nothing where the module lacks the list. */
function section<Item>(
  title: string,
  items: readonly Item[] | undefined,
  format: (item: Item, tag: string) => string[],
): string[] {
  return items ? [`${title}:`, ...items.flatMap((item, index) => format(item, `  [${right(index, 3)}] `)), ""] : [];
}

/** The float extensions by name, and the others as a number. */
function formatFeatures(names: string | 0): string {
  const bits = FEATURES.reduce((all, name, bit) => all | (String(names).includes(name) ? 1 << bit : 0), 0);
  const extensions = FEATURES.slice(0, 2).filter((_, bit) => bits & (1 << bit));
  return extensions.concat(bits > 3 ? hex(bits & ~3, 8) : []).join(" | ");
}

function formatLetters(letters: string): string {
  const parts = letters.replace("v", "").match(/C[^D]*D|./g) ?? [];
  const names = parts.map((part) => {
    return part.length > 1 ? `tuple<${formatLetters(part.slice(1, -1))}>...` : (SCALAR_TYPES[part] ?? "!vm.ref<?>");
  });
  return names.join(", ");
}

function formatAttributes(attributes: ModuleTree["attrs"] = [], indent: number): string[] {
  return attributes.map(({ key, value }) => `${" ".repeat(indent)}${key}: ${value}`);
}

function formatFunction(
  title: string,
  signature: NonNullable<ModuleTree["function_signatures"]>[number] = {},
): string[] {
  const [inputs, results = ""] = signature.calling_convention?.slice(1).split("_") ?? [];
  const types = inputs === undefined ? "" : `(${formatLetters(inputs)}) -> (${formatLetters(results)})`;
  return [title + types, ...formatAttributes(signature.attrs, 8)];
}

function formatInterface(module: ModuleTree): string[] {
  const isOptional = (flags: string = ""): boolean => String(flags).includes("OPTIONAL");
  return [
    ...heading(`@${module.name} : version ${module.version ?? 0}`),
    "",
    ...(module.requirements ? [`Requirements: ${formatFeatures(module.requirements)}`, ""] : []),
    ...section("Attributes", module.attrs, (attribute) => formatAttributes([attribute], 2)),
    ...section("Required Types", module.types, ({ full_name }, tag) => [tag + full_name]),
    ...section("Module Dependencies", module.dependencies, ({ name, minimum_version = 0, flags }) => [
      `  ${name}, version >= ${minimum_version}, ${isOptional(flags) ? "optional" : "required"}`,
    ]),
    ...section("Imported Functions", module.imported_functions, ({ full_name, signature, flags }, tag) =>
      formatFunction(`${tag}${isOptional(flags) ? "?" : ""}${full_name}`, signature),
    ),
    ...section("Exported Functions", module.exported_functions, ({ local_name, internal_ordinal = 0 }, tag) =>
      formatFunction(tag + local_name, module.function_signatures?.[internal_ordinal]),
    ),
  ];
}

function formatRodata(segment: Rodata, index: number): string {
  const { embedded_data: data, external_data_offset: offset = 0, external_data_length: length = 0 } = segment;
  const title = `  .rodata[${right(index, 3)}] ${segment.compression_type ? "uncompressed " : ""}`;
  if (!data)
    return `${title}external ${right(length, 8)} bytes (offset ${offset} / ${hex(offset)}h to ${hex(offset + length)}h)`;
  const text = data.subarray(0, data.includes(0) ? data.indexOf(0) : data.length);
  const isPrintable = text.every((byte) => byte >= 0x20 && byte < 0x7f);
  const preview = isPrintable
    ? ` \`${String.fromCharCode(...text.subarray(0, 32))}\`${text.length >= 32 ? "..." : ""}`
    : "";
  return `${title}embedded ${right(data.length, 8)} bytes${preview}`;
}

function formatSizes(module: ModuleTree, flatbufferSize: number): string[] {
  const { rodata_segments: rodata = [], rwdata_segments: rwdata = [], bytecode_data: bytecode } = module;
  const { global_bytes_capacity: bytes = 0, global_ref_count: refs = 0 } = module.module_state ?? {};
  const external = rodata.reduce((total, segment) => total + (segment.external_data_length ?? 0), 0);
  return [
    ...heading("Sections"),
    "",
    ...section("Module State", module.module_state && [0], () => [
      `  ${bytes} bytes, ${refs} refs, ~${bytes + REF_BYTES * refs} bytes total`,
    ]),
    `FlatBuffer: ${flatbufferSize} bytes`,
    ...(bytecode ? [`  Bytecode: ${bytecode.length} bytes`] : []),
    ...rodata.map(formatRodata),
    ...rwdata.map(({ byte_size = 0 }, index) => `  .rwdata[${right(index, 3)}] ${byte_size} bytes`),
    "",
    ...(external > 0 ? [`External .rodata: ~${external} bytes`, ""] : []),
  ];
}

function formatFunctionTable({
  function_descriptors: functions,
  exported_functions: exports = [],
}: ModuleTree): string[] {
  if (!functions) return [];
  const rows = functions.map((entry, index) => {
    const aliases = exports.filter(({ internal_ordinal = 0 }) => internal_ordinal === index);
    // IREE's tool pads these without counting the bars between them.
    const features = formatFeatures(entry.requirements);
    return [
      right(index, 3),
      hex(entry.bytecode_offset, 8),
      right(entry.bytecode_length, 8),
      right(entry.block_count, 6),
      right(entry.i32_register_count, 5),
      right(entry.ref_register_count, 5),
      features + " ".repeat(Math.max(12 - features.replaceAll(" | ", "").length, 0)),
      aliases.map(({ local_name }) => local_name).join(", "),
    ].join(" | ");
  });
  const rule = [4, 10, 10, 8, 7, 7, 14, 53].map((width) => "-".repeat(width)).join("+");
  return ["  # | Offset   |   Length | Blocks | i32 # | ref # | Requirements | Aliases", rule, ...rows];
}

function formatDebugInformation({ debug_database: database }: ModuleTree): string[] {
  if (!database) return [];
  const advice = "// NOTE: debug databases are large and should be stripped in deployed artifacts.";
  return [...heading("Debug Information"), advice, "", `Locations: ${database.location_table?.length ?? 0}`, ""];
}

/** What `--output=metadata` prints. */
export function formatMetadata(module: ModuleTree, flatbufferSize: number): string {
  const lines = [
    ...formatInterface(module),
    ...formatSizes(module, flatbufferSize),
    ...heading(`Bytecode : version ${module.version ?? 0}`),
    "",
    ...formatFunctionTable(module),
    "",
    ...formatDebugInformation(module),
  ];
  return `${lines.join("\n")}\n`;
}
