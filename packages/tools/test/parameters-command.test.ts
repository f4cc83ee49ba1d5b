import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { type ParameterInfo, Parameters, readNpy, writeNpy } from "@rt/io";
import { beforeAll, expect, test } from "vitest";
import { ggufFile, ggufString, safetensorsFile, u32 } from "../../../test/support/handmade.ts";
import { bytesOf, scratchFolder } from "../../../test/support/files.ts";
import { RT, runProcessSync, succeed } from "../../../test/support/run-process.ts";
import { peerTool } from "../../../test/support/toolchain.ts";

const pathOf = scratchFolder();
const inFolder = { cwd: pathOf("") };

const CONTENT = {
  ones: bytesOf(new Uint16Array(6).fill(0x3c00)),
  "onnx::bias": bytesOf(Float32Array.of(1, 2, 3)),
  halves: bytesOf(Float32Array.of(0.5, 0.5)),
  table: bytesOf(Float32Array.of(4, 5, 6, 7)),
};

/** Splits the line at spaces, and gives all that was printed. */
function rt(line: string, status: number = 0): string {
  const run = runProcessSync([RT, "parameters", ...line.split(" ")], inFolder);
  expect(run.status, run.stderr).toBe(status);
  return run.output;
}

async function peer(tool: string, ...args: string[]): Promise<string> {
  return succeed([await peerTool(`iree-${tool}-parameters`), ...args], inFolder);
}

function contentOf(file: string): Record<string, Uint8Array> {
  using parameters = Parameters.open(pathOf(file));
  return Object.fromEntries(parameters.list().map(({ name }) => [name, parameters.read(name)]));
}

beforeAll(() => {
  writeNpy(pathOf("table.npy"), { dtype: "f32", shape: [2, 2], bytes: CONTENT.table });
  const values = "--splat=ones=2x3xf16=1 --data=onnx::bias=3xf32=1,2,3 --data=halves=2xf32=0.5 --data=table=@table.npy";
  expect(rt(`create ${values} --output=made.irpa`)).toBe("wrote 4 parameters of 48 B to made.irpa\n");
});

test("create takes files with a stated type as rt run does, but only whole", () => {
  rt("create --data=flat=4xf32=@table.npy --output=flat.irpa");
  expect(contentOf("flat.irpa")).toEqual({ flat: CONTENT.table });
  expect(rt("create --data=w=4xi32=@table.npy --output=no.irpa", 1)).toContain("holds 2x2xf32");
  writeFileSync(pathOf("pointer.bin"), "version https://git-lfs.github.com/spec/v1\n");
  expect(rt("create --data=w=400xf32=@pointer.bin --output=no.irpa", 1)).toContain("Git LFS pointer");
  writeFileSync(pathOf("raw.bin"), CONTENT.table);
  expect(rt("create --data=w=3xf32=@raw.bin --output=no.irpa", 1)).toContain("only 12 of the 16 bytes");
});

test("list shows types, sizes and places", () => {
  const lines = rt("list model=made.irpa").split("\n");
  expect(lines.slice(0, 4).map((line) => line.replace(/ +/g, " "))).toEqual([
    "scope model: 4 parameters, 48 B",
    "NAME TYPE BYTES OFFSET FILE",
    "ones 2x3xf16 12 splat 003c made.irpa",
    "onnx::bias 3xf32 12 576 made.irpa",
  ]);
});

test("convert goes round the formats with nothing lost, and IREE reads each", async () => {
  rt("convert made.irpa --output=round.safetensors");
  rt("convert round.safetensors --output=round.gguf");
  rt("convert round.gguf --output=round.irpa");
  expect(contentOf("round.irpa")).toEqual(CONTENT);
  const listed = JSON.parse(rt("list round.irpa --json")) as ParameterInfo[];
  expect(listed.map(({ dtype, shape }) => `${shape} ${dtype}`)).toEqual(["2,3 f16", "3 f32", "2 f32", "2,2 f32"]);
  for (const file of ["made.irpa", "round.safetensors", "round.gguf"]) {
    await peer("convert", `--parameters=${file}`, `--output=${file}.peer.irpa`);
    expect(contentOf(`${file}.peer.irpa`)).toEqual(CONTENT);
  }
});

test("rt reads what IREE creates", async () => {
  await peer("create", "--splat=wide=2xi64=4294967303", "--data=bytes=3xi8=7", "--output=peer.irpa");
  expect(contentOf("peer.irpa")).toEqual({
    wide: bytesOf(BigInt64Array.of(4294967303n, 4294967303n)),
    bytes: Uint8Array.of(7, 7, 7),
  });
});

test("convert drops, renames and replaces, and says where a type is lost", () => {
  rt("create --data=flags=4xi1=1 --output=flags.safetensors");
  const edits = "--exclude=table --exclude=ones --rename=onnx::bias=bias --splat=halves=x32=CAFEF00D";
  expect(rt(`convert made.irpa flags.safetensors ${edits} --output=edited.gguf`)).toMatch(/"flags" was i1 and is f32/);
  expect(contentOf("edited.gguf")).toEqual({
    bias: CONTENT["onnx::bias"],
    halves: new Uint8Array(Buffer.from("cafef00dcafef00d", "hex")),
    flags: Uint8Array.of(1, 1, 1, 1),
  });
});

test("strip keeps sizes and splats, and drops data", async () => {
  rt("create --data=big=100000xf32=1 --splat=ones=6xf16=1 --output=full.irpa");
  rt("strip full.irpa --output=stripped.irpa");
  expect(statSync(pathOf("stripped.irpa")).size).toBe(4096);
  expect(await peer("dump", "--parameters=stripped.irpa")).toMatch(/- \| +- \| +400000 \| `big`/);
  const { big, ones } = contentOf("stripped.irpa");
  expect([big.some(Boolean), ones]).toEqual([false, CONTENT.ones]);
});

test("extract saves arrays and raw bytes", () => {
  rt("extract model=made.irpa --extract=model::ones=ones.npy --extract=onnx::bias=bias.bin");
  expect(readNpy(pathOf("ones.npy"))).toEqual([{ dtype: "f16", shape: [2, 3], bytes: CONTENT.ones }]);
  expect(bytesOf(readFileSync(pathOf("bias.bin")))).toEqual(CONTENT["onnx::bias"]);
});

test.each([
  ["extract made.irpa --extract=table=out --extract=tabel=out", /NOT_FOUND.*nearest names are "table"/],
  ["convert made.irpa --exclude=tabel --format=irpa --output=out", /NOT_FOUND.*did you mean table/],
  ["convert made.irpa --output=out", /name its format with --format/],
  ["create --data=a=2xf32=1,2,3 --format=gguf --output=out", /expected 2 elements.*in --data=a=/],
  ["strip made.irpa --output=./made.irpa", /in place would lose its data/],
])("refuses %s, and writes nothing", (line, message) => {
  expect(rt(line, 1)).toMatch(message);
  expect(existsSync(pathOf("out"))).toBe(false);
  expect(contentOf("made.irpa")).toEqual(CONTENT);
});

test("convert keeps the metadata of a .gguf file that has no tensors", () => {
  writeFileSync(pathOf("vocabulary.gguf"), ggufFile([[ggufString("tokenizer.name"), u32(4, 7)]], [], Buffer.of()));
  rt("convert vocabulary.gguf --output=again.gguf");
  expect(readFileSync(pathOf("again.gguf"), "latin1")).toContain("tokenizer.name");
});

test.for([
  [
    "gguf",
    "gguf:99",
    "safetensors",
    ggufFile([], [{ name: "new", sizes: [7], type: 99, offset: 0 }], Buffer.alloc(64)),
  ],
  [
    "safetensors",
    "safetensors:F9",
    "gguf",
    safetensorsFile({ new: { dtype: "F9", shape: [7], data_offsets: [0, 8] } }, Buffer.alloc(8)),
  ],
] as const)(
  "convert keeps a type of .%s that it does not know, or says that it is lost",
  ([format, dtype, other, bytes]) => {
    writeFileSync(pathOf(`new.${format}`), bytes);
    rt(`convert new.${format} --output=new.irpa`);
    expect(rt(`convert new.irpa --output=back.${format}`)).not.toContain("note");
    using back = Parameters.open(pathOf(`back.${format}`));
    expect(back.list()).toMatchObject([{ dtype, shape: [7] }]);
    expect(rt(`convert new.${format} --output=lost.${other}`)).toContain(`"new" was ${dtype}`);
  },
);
