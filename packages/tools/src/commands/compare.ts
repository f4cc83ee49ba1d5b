import { RtError } from "@rt/base";
import { writeParameters } from "@rt/formats";
import { formatHelp } from "../flags/help.ts";
import { parseFlags } from "../flags/parse.ts";
import type { FlagSpecs } from "../flags/spec.ts";
import { INPUT_FLAGS } from "../flags/tables.ts";
import { callOf } from "../inspect/commands.ts";
import { Comparison, type SavedValues } from "../inspect/comparison.ts";
import { runTraced } from "../inspect/traced-run.ts";
import { loadIo } from "../lazy.ts";
import { driverFlags } from "../session/devices.ts";
import { findEntry } from "../session/functions.ts";
import { SESSION_FLAGS, withSession } from "../session/session.ts";
import { note, print } from "../terminal.ts";
import { plural } from "../text.ts";
import type { HostArray } from "../values/value.ts";

const USAGE = `rt compare MODEL [OTHER_MODEL] --input=VALUE... [--versus=FLAG=VALUE]... [--against=FILE] [--save=FILE]

Runs an .onnx or .mlir file twice, and names the first value in which the two runs part. The second run has another file,
other flags (--versus=precision=bf16, --versus=device=cuda, --versus=kernels=false), or is the saved values of --against.`;

const FLAGS = {
  function: { type: "string", help: "The function to call. Where the module exports only one, that is the default." },
  versus: { type: "strings", help: "A flag, without its dashes, that the second run has in place of the first's." },
  against: {
    type: "string",
    help: "A .safetensors, .irpa or .gguf file of expected values, by their names in the model.",
  },
  save: { type: "string", help: "Writes all values of the first run to such a file." },
  tolerance: {
    type: "number",
    default: 1e-3,
    minimum: 0,
    help: "The largest relative L2 distance at which values agree.",
  },
  ...INPUT_FLAGS,
  ...SESSION_FLAGS,
} as const satisfies FlagSpecs;

const parse = (args: readonly string[]) => parseFlags(args, FLAGS, { moreFlags: driverFlags });
type Parsed = ReturnType<typeof parse>;

type See = (name: string, array: HostArray, label: string | undefined) => boolean;

/** `see` gets each value, the results last, and returns true to stop. A value in a loop has a name for each round. */
async function run(parsed: Parsed, see: See): Promise<void> {
  await withSession(parsed, async (session) => {
    const call = callOf(session, findEntry(session.main, parsed.values.function), parsed.values.input);
    const rounds = new Map<string, number>();
    const results = await runTraced(...call, ({ label, outputs }) =>
      [...outputs].some(([name, array]) => {
        const round = (rounds.get(name) ?? 0) + 1;
        rounds.set(name, round);
        return see(round > 1 ? `${name} (round ${round})` : name, array, label);
      }),
    );
    for (const [name, array] of results ?? [])
      if (!rounds.has(name)) see(name, array, `the output ${JSON.stringify(name)}`);
    return 0;
  });
}

async function record(parsed: Parsed): Promise<SavedValues> {
  const values: SavedValues = new Map();
  await run(parsed, (name, array) => {
    values.set(name, array);
    return false;
  });
  return values;
}

function readSaved(path: string): SavedValues {
  const file = loadIo().Parameters.open(path);
  try {
    return new Map(
      file
        .list()
        .flatMap(({ name, dtype, shape }) =>
          dtype && shape ? [[name, { dtype, shape, bytes: file.read(name) }]] : [],
        ),
    );
  } finally {
    file.dispose();
  }
}

/** The first run's flags, with those of --versus in their place. */
function secondOf(first: Parsed, model: string): Parsed {
  const changes = parse(first.values.versus.map((flag) => `--${flag.replace(/^-+/, "")}`));
  const changed = [...changes.given].map((name) => [name, changes.values[name as keyof typeof changes.values]]);
  const compiler_flag = [...first.values.compiler_flag, ...changes.values.compiler_flag];
  return {
    ...first,
    positionals: [model],
    values: { ...first.values, ...Object.fromEntries(changed), compiler_flag },
    given: new Set([...first.given, ...changes.given]),
  };
}

export async function main(args: readonly string[]): Promise<number> {
  const parsed = parse(args);
  if (parsed.help) {
    print(formatHelp(USAGE, { ...FLAGS, ...driverFlags() }));
    return 0;
  }
  const { module, versus, against, save, tolerance } = parsed.values;
  const models = [...module, ...parsed.positionals];
  const hasSecond = models.length === 2 || versus.length > 0;
  if (models.length === 0 || models.length > 2 || [hasSecond, against, save].filter(Boolean).length !== 1) {
    throw new RtError(
      "INVALID_ARGUMENT",
      'expected a model, and one of: a second model or --versus, --against, --save; see "rt compare --help"',
    );
  }
  const first = { ...parsed, positionals: [models[0]], values: { ...parsed.values, module: [] } };
  if (save) {
    const values = Array.from(await record(first), ([name, array]) => ({ name, ...array }));
    writeParameters(save, values);
    print(`Wrote ${values.length} values to ${save}.\n`);
    return 0;
  }
  const comparison = new Comparison(
    against ? readSaved(against) : await record(secondOf(first, models.at(-1) as string)),
    tolerance,
  );
  await run(first, (...value) => comparison.check(...value));
  if (!comparison.finding && !comparison.hasComputed)
    throw new RtError("INVALID_ARGUMENT", "the two compute no value of the same name");
  print(`${comparison.finding ?? `All ${comparison.agreement}.`}\n`);
  const { finding, unmatched } = comparison;
  if (!finding && unmatched.length > 0) {
    const such = `such as ${JSON.stringify(unmatched[0])}`;
    note(`the first run does not show ${plural(unmatched.length, "value")} of the second, ${such}`);
  }
  return finding ? 1 : 0;
}
