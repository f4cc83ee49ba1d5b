export const MODULE_FLAGS = {
  module: {
    type: "strings",
    help: `A .vmfb file, - for standard input, or an .mlir or .onnx file to compile first.
Of several, the last is the main one, and each can import from those before it.`,
  },
  parameters: { type: "strings", help: "An .irpa, .safetensors or .gguf file, as FILE or SCOPE=FILE." },
  parameter_mode: {
    type: "string",
    choices: ["file", "preload", "mmap", "write"],
    help: "With write, what a program stores in parameters goes to their files. The others are all the same.",
  },
  verify_checksums: { type: "boolean", default: true, help: "Checks the CRC-32 of each part of a module." },
  trace_execution: { type: "boolean", help: "Prints each VM instruction to stderr as it runs." },
  print_statistics: { type: "boolean", help: "Prints each device's use of memory to stderr at the end." },
  print_device_statistics: { type: "boolean", help: "Prints the slowest kernels to stderr at the end." },
  profile: {
    type: "string",
    help: "Writes a timeline for ui.perfetto.dev to this file, and prints the slowest kernels.",
  },
  profile_by: {
    type: "string",
    choices: ["kernel", "node", "operator", "layer"],
    help: "Prints a profile with a row for each of these. All but kernel need the model's source; for MLIR, node is a line.",
  },
  profile_rows: { type: "integer", default: 15, minimum: 0, help: "The most rows of a profile. 0 shows all." },
} as const;

export const INPUT_FLAGS = {
  input: {
    type: "strings",
    help: `One for each argument, in order:
  3.14              a number
  2x2xi32=1 2 3 4   a tensor; one element is repeated, and none gives zeros
  2x2xi32=@x.bin    from the start of a raw or .npy file; + reads on from the last read
  @x.npy            the first array of a file; + reads the next, and * all the rest
  &2x2xi32          a plain buffer
  (null)            no reference, or zero`,
  },
} as const;

export const RESULT_FLAGS = {
  output: {
    type: "strings",
    help: `One for each result: @FILE writes a file, +FILE appends to it, - prints, and nothing skips it.
A name that ends in .npy gets a NumPy array, and any other the raw bytes.`,
  },
  expected_output: { type: "strings", help: "One for each result, written as --input is, or (ignored)." },
  output_max_element_count: { type: "integer", default: 1024, help: "How many elements of a tensor to print." },
  equality_mode: {
    type: "string",
    default: "approximate",
    choices: ["approximate", "exact"],
    help: "Floats match where |actual - expected| <= threshold + rtol * |expected|, or only where their bits are equal.",
  },
  expected_f16_threshold: { type: "number", default: 0.001, help: "The threshold for f16." },
  expected_bf16_threshold: { type: "number", default: 0.01, help: "The threshold for bf16." },
  expected_f32_threshold: { type: "number", default: 0.0001, help: "The threshold for f32." },
  expected_f64_threshold: { type: "number", default: 0.0001, help: "The threshold for f64." },
  expected_rtol: { type: "number", default: 0.00001, help: "The relative tolerance for those four." },
} as const;

export const DEVICE_FLAGS = {
  device: {
    type: "strings",
    help: "A device, such as local-task (the default), local-sync or cuda://1. Repeat it for several.",
  },
  list_drivers: { type: "boolean", help: "Lists the drivers." },
  list_devices: { type: "string", valueIsOptional: true, help: "Lists the devices of all drivers, or of one." },
  dump_devices: { type: "string", valueIsOptional: true, help: "Describes the devices of all drivers, or of one." },
} as const;
