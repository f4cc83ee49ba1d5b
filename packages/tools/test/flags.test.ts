import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { BENCHMARK_FLAGS, FOREIGN_BENCHMARK_FLAGS } from "../src/benchmark/flags.ts";
import { FOREIGN_GTEST_FLAGS, GTEST_FLAGS } from "../src/check/gtest.ts";
import { FOREIGN_FLAGS } from "../src/flags/foreign.ts";
import { formatHelp } from "../src/flags/help.ts";
import { parseFlags } from "../src/flags/parse.ts";
import { DEVICE_FLAGS, INPUT_FLAGS, MODULE_FLAGS, RESULT_FLAGS } from "../src/flags/tables.ts";
import { groupByScope } from "../src/run/parameter-flags.ts";
import { driverFlags } from "../src/session/devices.ts";
import { scratchFolder } from "../../../test/support/files.ts";

const FLAGS = { ...MODULE_FLAGS, ...INPUT_FLAGS, ...RESULT_FLAGS, ...DEVICE_FLAGS, ...BENCHMARK_FLAGS };
const file = scratchFolder();
const parse = (...args: string[]) => parseFlags(args, FLAGS, { foreign: FOREIGN_FLAGS });
const parseFile = (content: string | Uint8Array) => parse(`--flagfile=${file("run.flags", content)}`).values;

describe("a command line", () => {
  test("lists grow, a later flag wins, and a value may be the next argument", () => {
    const { values, positionals } = parse(
      "--input=1",
      "--function=a",
      "m.vmfb",
      "--input",
      "-2",
      "--function",
      "b",
      "--trace_execution",
    );
    expect(values).toMatchObject({ input: ["1", "-2"], function: "b", trace_execution: true, batch_size: 1 });
    expect(positionals).toEqual(["m.vmfb"]);
  });

  test.each([
    ["--fucntion=main", /flag --fucntion not recognized; did you mean --function\?/],
    ["--expected-output=1", /did you mean --expected_output\?/],
    ["--constructor", /not recognized/],
    ["--batch_size=two", /--batch_size: expected a whole number, but got "two"/],
    ["--batch_size=0", /at least 1/],
    ["--trace_execution=maybe", /true or false/],
    ["--equality_mode=close", /one of approximate, exact/],
    ["--device_replay_output=x", /--device_replay_output is not supported/],
    ["--flagfile=/no/such/file", /cannot read the flag file "\/no\/such\/file"/],
  ])("%s is refused", (flag, message) => expect(() => parse(flag)).toThrow(message));

  test("a refused flag may have the value that asks for nothing", () => {
    expect(parse('--device_replay_output=""', "--agents_md=false").given.size).toBe(0);
  });
});

describe("a flag file", () => {
  const text = "# é\n--function=main\n\n// more\n--input=2xi32=1 2\n--input=@é x.npy\n";
  const utf16 = (content: string): Buffer => Buffer.from(content, "utf16le");
  test.each<[string, string | Uint8Array]>([
    ["plain", text],
    ["BOM and CRLF", `\ufeff${text.replaceAll("\n", "\r\n")}`],
    ["CR", text.replaceAll("\n", "\r")],
    ["UTF-16", utf16(`\ufeff${text}`)],
    ["UTF-16, big-endian", utf16(`\ufeff${text}`).swap16()],
    ["Latin-1 in a comment", Buffer.concat([Buffer.from("# é\n", "latin1"), Buffer.from(text)])],
    ["spaces", "  --function = main \t\n--input 2xi32=1 2\n--input=@é x.npy"],
    ["quotes", `--function="main"\n"--input=2xi32=1 2"\n--input='@é x.npy'`],
    ["curly quotes", "--function=“main”\n--input=2xi32=1 2\n--input=‘@é x.npy’"],
    ["comments after flags", "--function=main # the entry\n--input=2xi32=1 2 // two\n--input=@é x.npy"],
    ["lines from a script", '--function=main --input="2xi32=1 2" \\\n  --input="@é x.npy"'],
  ])("%s", (_, content) => {
    expect(parseFile(content)).toMatchObject({ function: "main", input: ["2xi32=1 2", "@é x.npy"] });
  });

  test("quotes keep what looks like a comment or a flag", () => {
    expect(parseFile('--module="a # b --c.vmfb"').module).toEqual(["a # b --c.vmfb"]);
  });

  test.each<[string | Buffer, RegExp]>([
    ["--function=main\n--inptu=1", /run.flags:2: flag --inptu not recognized; did you mean --input\?/],
    ["\nmodel.vmfb", /run.flags:2: expected a flag .* but got "model.vmfb"/],
    [utf16("--function=main"), /run.flags:1: this line is not UTF-8/],
    [Buffer.from(text, "latin1"), /run.flags:6: this line is not UTF-8/],
    ["<!DOCTYPE html>\n<html>", /the file is an HTML page/],
    [`--flagfile=${file("run.flags")}`, /includes itself/],
  ])("bad file %# is refused", (content, message) => expect(() => parseFile(content)).toThrow(message));

  test("the help is one, and holds the defaults", () => {
    expect(parseFile(formatHelp("usage", FLAGS, FOREIGN_FLAGS))).toEqual(parse().values);
  });
});

test("a parameter file's path may hold an equals sign", () => {
  const path = file("lr=0.1.irpa", "");
  expect(groupByScope([path, `model=${path}`, "model=b.irpa"])).toEqual({ "": [path], model: [path, "b.irpa"] });
});

test("the manual names every flag", () => {
  const manual = readFileSync(join(import.meta.dirname, "../../../docs/tools.md"), "utf8");
  const foreign = [...FOREIGN_FLAGS, ...FOREIGN_BENCHMARK_FLAGS, ...FOREIGN_GTEST_FLAGS].map(
    ({ defaults }) => defaults,
  );
  const names = [FLAGS, driverFlags(), GTEST_FLAGS, ...foreign].flatMap((table) => Object.keys(table));
  const families = [...manual.matchAll(/`--(\w+)\*`/g)].map(([, prefix]) => prefix);
  const isNamed = (name: string): boolean =>
    new RegExp(`--${name}\\b`).test(manual) || families.some((prefix) => name.startsWith(prefix));
  expect(names.filter((name) => !isNamed(name))).toEqual([]);
});
