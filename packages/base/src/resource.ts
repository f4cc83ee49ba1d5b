import { markAsOwn } from "./copies.ts";
import { invalidArgument, RtError } from "./errors.ts";
import { type LeakRecord, recordCreation, recordDisposal } from "./leaks.ts";
import { Shared } from "./shared.ts";

/** Something that the caller owns. Disposing gives up the caller's reference only, so every order is safe. */
export abstract class Resource implements Disposable {
  #disposed = false;
  readonly #leakRecord = recordCreation(this) as LeakRecord | undefined;

  get disposed(): boolean {
    return this.#disposed;
  }

  /** A second call does nothing. */
  dispose(): void {
    if (this.#disposed) return;
    this.#disposed = true;
    if (this.#leakRecord) recordDisposal(this.#leakRecord);
    this.onDispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  protected abstract onDispose(): void;

  protected assertLive(): void {
    if (this.#disposed)
      throw new RtError("FAILED_PRECONDITION", `this ${this.constructor.name} was used after dispose()`);
  }
}

markAsOwn(Resource);

let targetOf: <T extends Shared>(handle: Handle<T>) => T;
let isHandle: (value: object) => boolean;

/** The caller's one reference to an object that rt may hold too. */
export class Handle<T extends Shared = Shared> extends Resource {
  #target: T | undefined;

  /** Takes over one reference to `target`. */
  constructor(target: T) {
    if (!(target instanceof Shared)) {
      const remedy = "use the function that gives one, as tensor(), load(), openDevice() and Fence.create() do";
      throw new RtError("INVALID_ARGUMENT", `${new.target.name} objects are not made with new; ${remedy}`);
    }
    super();
    this.#target = target;
  }

  protected get target(): T {
    if (this.#target === undefined) this.assertLive();
    return this.#target as T;
  }

  protected override onDispose(): void {
    const target = this.#target;
    this.#target = undefined;
    target?.release();
  }

  static {
    targetOf = (handle) => handle.target;
    isHandle = (value) => #target in value;
  }
}

/** The object behind a caller's argument, with no new reference. Throws where it is disposed or of another kind. */
export function borrow<T extends Shared>(
  value: unknown,
  type: { prototype: Handle<T>; name: string },
  what: string,
): T {
  const fits =
    typeof value === "object" && value !== null && isHandle(value) && value instanceof (type as typeof Handle);
  if (!fits) throw invalidArgument(what, `a ${type.name}`, value);
  return targetOf(value as Handle<T>);
}
