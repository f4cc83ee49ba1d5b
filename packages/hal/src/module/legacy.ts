// The forms that `hal` functions had in earlier compiler releases, each as a step to the newest form.
import { RtError } from "@rt/base";
import type { HostFunction, VmValue } from "@rt/vm/kit";

type Argument = VmValue | readonly VmValue[];
type Call<State> = HostFunction<State>["call"];

interface OlderForm {
  readonly name: string;
  readonly signature: string;
  /** Gives the newest form's arguments. Without it they are the same values: an i32 is also a valid i64. */
  readonly upgrade?: (args: Argument[]) => Argument[];
}

const NO_FLAGS = 0;
const ANY_QUEUE = -1;

/** For an argument that the older form lacks. */
function inserting(position: number, value: VmValue): OlderForm["upgrade"] {
  return (args) => args.toSpliced(position, 0, value);
}

/** Releases 3.1 to 3.11 name a kernel by its ordinal, which is also what `executable.lookup.function` gives. */
const VERSION_0_6: readonly OlderForm[] = [
  { name: "command_buffer.dispatch", signature: "rriiiiICiDCiirIID_v" },
  { name: "command_buffer.dispatch.indirect", signature: "rriirIICiDCiirIID_v" },
];

/** Releases 3.1 to 3.3 pass flags in 32 bits, or not at all. */
const VERSION_0_5: readonly OlderForm[] = [
  { name: "channel.create", signature: "rIirrii_r" },
  { name: "channel.split", signature: "riii_r" },
  { name: "command_buffer.copy_buffer", signature: "riirIrII_v", upgrade: inserting(8, NO_FLAGS) },
  { name: "command_buffer.execution_barrier", signature: "riii_v" },
  {
    name: "command_buffer.fill_buffer",
    signature: "rrIIiii_v",
    upgrade: (args) => [...args.with(5, (args[5] as number) >>> 0), NO_FLAGS],
  },
  { name: "command_buffer.update_buffer", signature: "rrIrIIi_v", upgrade: inserting(7, NO_FLAGS) },
  { name: "device.queue.alloca", signature: "rIrriiiI_r", upgrade: inserting(8, NO_FLAGS) },
  { name: "device.queue.dealloca", signature: "rIrrr_v", upgrade: inserting(5, NO_FLAGS) },
  { name: "device.queue.execute.indirect", signature: "rIrrrCrIID_v", upgrade: inserting(5, NO_FLAGS) },
  { name: "device.queue.read", signature: "rIrrrIrIIi_v" },
  { name: "device.queue.write", signature: "rIrrrIrIIi_v" },
  { name: "executable.create", signature: "rrrr_r", upgrade: inserting(1, ANY_QUEUE) },
  { name: "fence.await", signature: "iCrD_i", upgrade: inserting(1, NO_FLAGS) },
  { name: "fence.create", signature: "ri_r" },
  { name: "fence.join", signature: "CrD_r", upgrade: inserting(0, NO_FLAGS) },
];

function adapt<State>(newest: HostFunction<State>, { signature, upgrade }: OlderForm): HostFunction<State> {
  if (!upgrade) return { ...newest, signature };
  const call: Call<State> = (state, frame, ...args) => newest.call(state, frame, ...(upgrade(args) as never[]));
  return { ...newest, signature, call };
}

/** Version 0.5 submits a list of command buffers, and an empty list is its barrier. */
function executeList<State>(execute: HostFunction<State>, barrier: HostFunction<State>): HostFunction<State> {
  const call: Call<State> = (state, frame, device, affinity, wait, signal, commandBuffers: readonly never[]) => {
    if (commandBuffers.length > 1) {
      const message = `a submission takes at most one command buffer, but got ${commandBuffers.length}`;
      throw new RtError("INVALID_ARGUMENT", message);
    }
    const target = commandBuffers.length === 0 ? barrier : execute;
    return target.call(state, frame, device, affinity, wait, signal, ...commandBuffers, NO_FLAGS as never);
  };
  return { name: execute.name, signature: "rIrrCrD_v", suspends: execute.suspends || barrier.suspends, call };
}

/** The newest functions of the `hal` module, followed by their older forms. */
export function withLegacyForms<State>(newest: readonly HostFunction<State>[]): HostFunction<State>[] {
  const named = (name: string): HostFunction<State> => {
    const found = newest.find((candidate) => candidate.name === name);
    if (!found) throw new RtError("INTERNAL", `hal.${name} has an older form, but no newest one`);
    return found;
  };
  return [
    ...newest,
    ...[...VERSION_0_6, ...VERSION_0_5].map((form) => adapt(named(form.name), form)),
    executeList(named("device.queue.execute"), named("device.queue.barrier")),
  ];
}
