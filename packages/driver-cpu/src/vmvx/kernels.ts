// The kernels of one vmvx executable, ready to run on this thread.
import { type OwnedBytes, RtError } from "@rt/base";
import { borrow } from "@rt/base/internal";
import { Context, Module } from "@rt/vm";
import { type VmContext, type VmFunction } from "@rt/vm/internal";
import { type CallFrame, VmBuffer, VmList } from "@rt/vm/kit";
import { describeKernels, SET_CONSTANTS } from "./format.ts";
import { vmvxModule } from "./module.ts";

export interface Dispatch {
  readonly ordinal: number;
  readonly workgroupCount: readonly [number, number, number];
  readonly constants: ArrayBuffer;
  readonly bindings: readonly ArrayBuffer[];
}

interface Kernel {
  readonly entry: VmFunction;
  readonly localMemoryBytes: number;
}

export class Kernels {
  private readonly context: Context;
  private readonly kernels: readonly Kernel[];

  constructor(image: OwnedBytes, constants: ArrayBuffer, frame: CallFrame) {
    using module = Module.wrap(image, { verifyChecksums: false });
    this.context = Context.createSync([vmvxModule, module], { signal: frame.signal });
    try {
      const context = borrow<VmContext>(this.context, Context, "context");
      this.kernels = describeKernels(module).map(({ name, localMemoryBytes }) => ({
        entry: context.resolve(`${module.name}.${name}`),
        localMemoryBytes,
      }));
      if (constants.byteLength > 0) {
        context.resolve(SET_CONSTANTS).invokeSync([new VmBuffer(new Uint8Array(constants), false)], frame);
      }
    } catch (error) {
      this.context.dispose();
      throw error;
    }
  }

  /** Runs the workgroups that `claim` gives, by their number with x running fastest, until it gives -1. */
  run(dispatch: Dispatch, claim: () => number, frame: CallFrame): void {
    const kernel = this.kernels[dispatch.ordinal];
    if (!kernel) throw new RtError("OUT_OF_RANGE", `this vmvx executable has no kernel ${dispatch.ordinal}`);
    const localMemory = new VmBuffer(new Uint8Array(kernel.localMemoryBytes), true);
    const constants = new VmBuffer(new Uint8Array(dispatch.constants), false);
    const bindings = new VmList("vm.buffer");
    for (const memory of dispatch.bindings) bindings.push(new VmBuffer(new Uint8Array(memory), true));
    const [countX, countY, countZ] = dispatch.workgroupCount;
    const args = [localMemory, constants, bindings, 0, 0, 0, 1, 1, 1, countX | 0, countY | 0, countZ | 0];
    for (let workgroup = claim(); workgroup >= 0; workgroup = claim()) {
      args[3] = (workgroup % countX) | 0;
      args[4] = ((workgroup / countX) % countY) | 0;
      args[5] = (workgroup / (countX * countY)) | 0;
      kernel.entry.invokeSync(args, frame);
    }
  }

  dispose(): void {
    this.context.dispose();
  }
}
