import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT, RT, runProcess } from "../support/run-process.ts";
import { compileFixture } from "../support/toolchain.ts";
import { hasMpirun, mpirun, rankScript } from "./mpirun.ts";

const CASES = join(ROOT, "test/cases/ranks");

/** Each collective that the compiler has an operation for, on rank r's values 10r, 10r + 1, and so on. */
function programFor(count: number): string {
  const [one, row, all] = [1, count, count * count].map((size) => `tensor<${size}xi32>`);
  const results = [row, all, row, one, row, row].join(", ");
  const collective = (name: string, head: string, type: string, channel = "%world") => `
    %${name}_target = tensor.empty() : ${type}
    %${name} = flow.collective.${head}, %${name}_target, %mine, ${channel}
      : (${type}, ${row}, !flow.channel) -> %${name}_target as ${type}`;
  return `func.func @main() -> (${results}) {
    %world = flow.channel.default : !flow.channel
    %rank = flow.channel.rank %world : index
    %count = flow.channel.count %world : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c10 = arith.constant 10 : index
    %start = arith.muli %rank, %c10 : index
    %start_i32 = arith.index_cast %start : index to i32
    %starts = flow.tensor.splat %start_i32 : ${row}
    %steps = arith.constant dense<[${[...Array(count).keys()].join(", ")}]> : ${row}
    %mine = arith.addi %starts, %steps : ${row}
    ${collective("largest", "all_reduce maximum, si32", row)}
    ${collective("gathered", "all_gather si32", all)}
    ${collective("dealt", "all_to_all si32", row)}
    ${collective("part", "reduce_scatter sum, si32", one)}
    %after = arith.addi %rank, %c1 : index
    %next = arith.remui %after, %count : index
    %previous = arith.subi %rank, %c1 : index
    %passed_target = tensor.empty() : ${row}
    %none = arith.constant -1 : index
    %is_last = arith.cmpi eq, %after, %count : index
    %to = arith.select %is_last, %none, %next : index
    %passed = flow.collective.send_recv si32, %passed_target, %mine, %world, %to, %previous
      : (${row}, ${row}, !flow.channel, index, index) -> %passed_target as ${row}
    %color = arith.remui %rank, %c2 : index
    %half = flow.channel.split %world, %color, %rank : !flow.channel -> !flow.channel
    ${collective("half_sum", "all_reduce sum, si32", row, "%half")}
    return %largest, %gathered, %dealt, %part, %passed, %half_sum : ${results}
  }`;
}

function expectedResults(rank: number, count: number): number[][] {
  const ranks = [...Array(count).keys()];
  const valuesOf = (owner: number) => ranks.map((index) => 10 * owner + index);
  const sumOver = (owners: number[], index: number) => owners.reduce((sum, owner) => sum + 10 * owner + index, 0);
  const half = ranks.filter((other) => other % 2 === rank % 2);
  return [
    valuesOf(count - 1),
    ranks.flatMap(valuesOf),
    ranks.map((owner) => valuesOf(owner)[rank]),
    [sumOver(ranks, rank)],
    rank === 0 ? ranks.map(() => 0) : valuesOf(rank - 1),
    ranks.map((index) => sumOver(half, index)),
  ];
}

async function caseCommand(name: string): Promise<string[]> {
  const module = await compileFixture(join(CASES, name, "model.mlir"));
  return [RT, "run", `--module=${module}`, "--device=local-task", "--flagfile=run.flags"];
}

describe.skipIf(!hasMpirun)("compiled programs under mpirun", () => {
  test.each(readdirSync(CASES))("the case %s passes on 2 ranks", async (name) => {
    const { status, output } = await mpirun(2, await caseCommand(name), { cwd: join(CASES, name) });
    expect(output.match(/\[SUCCESS\]/g), output).toHaveLength(2);
    expect(status, output).toBe(0);
  });

  test.each([2, 4])("each collective is right on %i ranks", async (count) => {
    const module = await compileFixture({ text: programFor(count) });
    const { status, stdout, output } = await mpirun(count, rankScript("program.mjs", module));
    const expected = Array.from({ length: count }, (_, rank) => JSON.stringify(expectedResults(rank, count)));
    expect(stdout.trim().split("\n").sort(), output).toEqual(expected.sort());
    expect(status, output).toBe(0);
  });
});

test("a program for 2 ranks that is started alone says so", async () => {
  const { status, output } = await runProcess(await caseCommand("reduce_and_gather"), {
    cwd: join(CASES, "reduce_and_gather"),
  });
  expect(output).toMatch(/all_gather over 1 rank .* compiled for another number of ranks/);
  expect(status).toBe(1);
});
