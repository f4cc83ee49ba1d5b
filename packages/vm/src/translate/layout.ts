import type { Block } from "./blocks.ts";

/** How the blocks of a function become JavaScript, which has no goto. */
export interface Layout {
  jump(from: number, to: number): string;
  /** Puts the code of the blocks together. No block's code runs past its end. */
  assemble(bodies: readonly string[]): string;
}

/** Labels nest as deep as there are blocks, and V8's parser recurses on them. */
const MAX_NESTED_BLOCKS = 200;

/** Serves any function: a loop around a switch on the variable `block`. */
const DISPATCH: Layout = {
  jump: (_from, to) => `block=${to};continue`,
  assemble(bodies) {
    const cases = bodies.map((body, index) => `case ${index}:\n${body}`);
    return `for(let block=0;;)switch(block){\n${cases.join("")}}`;
  },
};

/** For each loop's first block, its last. Loops are stretched until they nest. */
function findLoops(blocks: readonly Block[]): Map<number, number> {
  const loops = new Map<number, number>();
  for (const { index, predecessors } of blocks.toReversed()) {
    let last = predecessors.at(-1) ?? -1;
    if (last < index) continue;
    for (let inner = index + 1; inner <= last; inner++) last = Math.max(last, loops.get(inner) ?? 0);
    loops.set(index, last);
  }
  return loops;
}

function isEnteredInTheMiddle(blocks: readonly Block[], [first, last]: readonly [number, number]): boolean {
  return blocks.slice(first + 1, last + 1).some(({ predecessors }) => predecessors[0] < first);
}

/** A forward jump breaks out of a labelled statement that ends just before its target. A backward one continues a loop. */
function nested(loops: ReadonlyMap<number, number>): Layout {
  function sequence(bodies: readonly string[], first: number, last: number, insideItsLoop: boolean): string {
    let code = "";
    for (let index = first; index <= last; index++) {
      if (index > first) code = `b${index}:{${code}}\n`;
      const loopEnd = index === first && insideItsLoop ? undefined : loops.get(index);
      code +=
        loopEnd === undefined ? bodies[index] : `l${index}:for(;;){\n${sequence(bodies, index, loopEnd, true)}}\n`;
      index = loopEnd ?? index;
    }
    return code;
  }
  return {
    jump: (from, to) => (to > from ? `break b${to}` : `continue l${to}`),
    assemble: (bodies) => sequence(bodies, 0, bodies.length - 1, false),
  };
}

/** Real loops and branches where the order of the blocks allows, since V8 optimizes those far better. */
export function chooseLayout(blocks: readonly Block[]): Layout {
  if (blocks.length > MAX_NESTED_BLOCKS) return DISPATCH;
  const loops = findLoops(blocks);
  return [...loops].some((loop) => isEnteredInTheMiddle(blocks, loop)) ? DISPATCH : nested(loops);
}
