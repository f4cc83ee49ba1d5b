import { RtError } from "@rt/base";
import { checkSize, NO_SLOT, type Shared, Slot } from "@rt/base/internal";
import { caller } from "@rt/vm/internal";
import type { I64 } from "@rt/vm/kit";
import * as native from "../native.ts";
import { isProfiling } from "../profile.ts";
import { type HalBuffer, WHOLE_BUFFER } from "./buffer.ts";
import type { HalChannel } from "./channel.ts";
import type { HalDevice } from "./device.ts";
import type { HalExecutable } from "./executable.ts";
import { NativeObject } from "./native-object.ts";

/** `rt_command_type` of rt/driver.h, and the word that ends the list. */
const Command = { barrier: 0, fill: 1, update: 2, copy: 3, dispatch: 4, collective: 5, end: 6 } as const;
const HEADER_WORDS = 5;
const MAX_SPARE_WORDS = 1 << 20;
const NO_WORDS = new Float64Array(0);
const NOTHING: never[] = [];
let spareWords: Float64Array | undefined;

/**
 * Commands, recorded as numbers that cross to native code once, in `finalize`. Each command is followed by as many
 * calls of `bind` as it has ranges.
 */
export class HalCommandBuffer extends NativeObject {
  readonly device: HalDevice;
  /** For profiles. One that can run again may be recorded long before a profile starts. */
  readonly sites: string[] | undefined;
  private readonly reusable: boolean;
  private words: Float64Array;
  private size = HEADER_WORDS;
  /** Where the last command starts, and how many ranges it still lacks. */
  private commandStart = HEADER_WORDS;
  private missingRanges = 0;
  /** At least as many as were recorded, so that native code can make room once. */
  private commandCount = 0;
  private rangeCount = 0;
  /** What the words name, until the plan holds it. */
  private held: Shared[] = [];
  /** The words that name buffers. A buffer's slot changes when it moves, so they are filled last. */
  private bufferWords: number[] = [];
  private buffers: HalBuffer[] = [];

  constructor(device: HalDevice, reusable: boolean) {
    super(undefined);
    this.device = device.retain();
    this.reusable = reusable;
    this.sites = reusable || isProfiling() ? [] : undefined;
    this.words = spareWords ?? new Float64Array(256);
    spareWords = undefined;
  }

  override get typeName(): string {
    return "hal.command_buffer";
  }

  override get id(): number {
    if (this.words !== NO_WORDS) throw new RtError("FAILED_PRECONDITION", "the command buffer is still being recorded");
    return super.id;
  }

  barrier(): void {
    this.begin(Command.barrier, 0, 0);
  }

  /** Ranges: the target. */
  fill(pattern: I64, patternLength: number): void {
    const at = this.begin(Command.fill, 3, 1);
    const bits = BigInt(pattern);
    this.words[at] = Number(BigInt.asUintN(32, bits));
    this.words[at + 1] = Number(BigInt.asUintN(32, bits >> 32n));
    this.words[at + 2] = patternLength;
  }

  /** Copies `data` now. Ranges: the target, of the same length. */
  update(data: Uint8Array): void {
    const at = this.begin(Command.update, 1 + Math.ceil(data.byteLength / 8), 1);
    this.words[at] = data.byteLength;
    if (data.byteLength > 0) new Uint8Array(this.words.buffer, (at + 1) * 8).set(data);
  }

  /** Ranges: the source and the target. */
  copy(): void {
    this.begin(Command.copy, 0, 2);
  }

  /** Ranges: the kernel's bindings, and with no `workgroups` the 12 bytes that will hold their count. */
  dispatch(
    executable: HalExecutable,
    ordinal: number,
    workgroups: readonly [number, number, number] | undefined,
    constants: ArrayLike<number>,
    bindingCount: number,
  ): void {
    let at = this.begin(Command.dispatch, 8 + constants.length, bindingCount + (workgroups ? 0 : 1));
    const { words } = this;
    words[at++] = this.hold(executable).id;
    words[at++] = ordinal;
    words[at++] = workgroups ? 0 : 1;
    for (let axis = 0; axis < 3; axis++) words[at++] = workgroups ? workgroups[axis] >>> 0 : 0;
    words[at++] = constants.length;
    for (let index = 0; index < constants.length; index++) words[at++] = constants[index] >>> 0;
    words[at] = bindingCount;
  }

  /** Ranges: what is sent, and what is received. Leave either out with `bindNothing`. */
  collective(channel: HalChannel, operation: number, parameter: number, elementCount: number): void {
    const at = this.begin(Command.collective, 4, 2);
    this.words[at] = this.hold(channel).id;
    this.words[at + 1] = operation >>> 0;
    this.words[at + 2] = parameter >>> 0;
    this.words[at + 3] = elementCount;
  }

  /** The last command's next range: of `buffer`, or with none of the buffer at `tableIndex` in each submission's table. */
  bind(buffer: HalBuffer | null, tableIndex: number, offset: number, length: number): void {
    if (buffer) {
      const at = this.writeRange(0, buffer.offset + offset, buffer.lengthOf(offset, length));
      this.bufferWords.push(at);
      this.buffers.push(this.hold(buffer.root));
    } else {
      if (length !== WHOLE_BUFFER) checkSize("length", length);
      this.writeRange(1 + checkSize("the place in the binding table", tableIndex), checkSize("offset", offset), length);
    }
  }

  bindNothing(): void {
    this.writeRange(0, 0, 0);
  }

  /** Checks every command, and ends the recording. */
  finalize(): void {
    this.begin(Command.end, 0, 0);
    this.size--;
    const { words } = this;
    const slot = Slot.take();
    words[0] = slot.id;
    words[1] = this.device.id;
    words[2] = this.reusable ? 1 : 0;
    words[3] = this.commandCount;
    words[4] = this.rangeCount;
    for (let index = 0; index < this.buffers.length; index++) words[this.bufferWords[index]] = this.buffers[index].id;
    native.createPlan(words, this.size + 1);
    this.slot = slot;
    this.endRecording();
  }

  /** Starts a command, and returns where its `operands` go. */
  private begin(command: number, operands: number, ranges: number): number {
    if (this.words === NO_WORDS) {
      throw new RtError(
        "FAILED_PRECONDITION",
        "the command buffer's recording has ended, so it takes no more commands",
      );
    }
    if (this.missingRanges > 0) this.dropLastCommand();
    this.commandStart = this.size;
    this.missingRanges = ranges;
    this.commandCount++;
    this.sites?.push(caller.site);
    caller.site = "";
    this.rangeCount += ranges;
    const needed = this.size + 1 + operands + 4 * ranges;
    if (needed > this.words.length) {
      const larger = new Float64Array(2 * needed);
      larger.set(this.words);
      this.words = larger;
    }
    this.words[this.size] = command;
    this.size += 1 + operands;
    return this.commandStart + 1;
  }

  /** A command whose range was refused leaves nothing behind. */
  private dropLastCommand(): void {
    this.size = this.commandStart;
    this.sites?.pop();
    while ((this.bufferWords.at(-1) ?? 0) > this.size) {
      this.bufferWords.pop();
      this.buffers.pop();
    }
  }

  private writeRange(tablePlace: number, offset: number, length: number): number {
    const at = this.size;
    this.words[at] = NO_SLOT;
    this.words[at + 1] = tablePlace;
    this.words[at + 2] = offset;
    this.words[at + 3] = length;
    this.size += 4;
    this.missingRanges--;
    return at;
  }

  private hold<T extends Shared>(object: T): T {
    this.held.push(object.retain());
    return object;
  }

  private endRecording(): void {
    if (this.words === NO_WORDS) return;
    if (this.words.length <= MAX_SPARE_WORDS) spareWords = this.words;
    this.words = NO_WORDS;
    for (const object of this.held) object.release();
    this.held = this.buffers = NOTHING;
    this.bufferWords = NOTHING;
  }

  protected override destroy(): void {
    this.endRecording();
    super.destroy();
    this.device.release();
  }
}
