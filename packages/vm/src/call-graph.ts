import { IMPORT_BIT } from "./isa/operation.ts";
import type { FunctionFacts } from "./verify.ts";

/** About a millisecond of instructions. */
const MAX_INSTRUCTIONS_UNCHECKED = 100_000;

/** Which functions of one module call which. */
export class CallGraph {
  readonly facts: readonly FunctionFacts[];
  /** By function: its calls can go on for long with no loop, by recursion or by sheer number. */
  readonly callsWithoutBound: readonly boolean[];
  private readonly callers: number[][];

  constructor(facts: readonly FunctionFacts[]) {
    this.facts = facts;
    this.callers = facts.map(() => []);
    facts.forEach(({ calls }, caller) => {
      for (const callee of calls) if (callee < IMPORT_BIT) this.callers[callee].push(caller);
    });
    this.callsWithoutBound = this.countCalledInstructions().map((count) => count > MAX_INSTRUCTIONS_UNCHECKED);
  }

  /** By function: `holds` is true of it, or of a function of this module that it can reach. */
  reaches(holds: (facts: FunctionFacts, ordinal: number) => boolean): boolean[] {
    const reached = this.facts.map(holds);
    const pending = [...reached.keys()].filter((ordinal) => reached[ordinal]);
    for (const callee of pending) {
      for (const caller of this.callers[callee]) {
        if (!reached[caller]) pending.push(caller);
        reached[caller] = true;
      }
    }
    return reached;
  }

  /** Sums up from the leaves. A function that is never done with can reach recursion, and counts as infinite. */
  private countCalledInstructions(): number[] {
    const counts = this.facts.map(() => 0);
    const callsLeft = this.facts.map(({ calls }) => calls.filter((callee) => callee < IMPORT_BIT).length);
    const done = [...callsLeft.keys()].filter((ordinal) => callsLeft[ordinal] === 0);
    for (const callee of done) {
      for (const caller of this.callers[callee]) {
        counts[caller] += counts[callee] + this.facts[callee].instructionCount;
        if (--callsLeft[caller] === 0) done.push(caller);
      }
    }
    return counts.map((count, ordinal) => (callsLeft[ordinal] > 0 ? Infinity : count));
  }
}
