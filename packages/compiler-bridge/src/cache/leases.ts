import { throwIfAborted, type WorkOptions } from "../progress.ts";
import { type Lock, waitForLock } from "./lock.ts";

/** A lock takes a file descriptor, so the users of one folder share it. */
const leases = new Map<string, { readonly lock: Lock; users: number }>();

/** Keeps every process from evicting a folder, until the returned function is called or this process ends. */
export async function takeLease(folder: string, options: WorkOptions): Promise<() => void> {
  // Nothing is evicted from a cache that cannot be written to, so it needs no lease.
  const lock = await waitForLock(folder, "use", options).catch(() => throwIfAborted(options.signal));
  if (!lock) return () => {};
  const lease = leases.get(folder) ?? { lock, users: 0 };
  if (lease.lock !== lock) lock.release();
  leases.set(folder, lease);
  lease.users++;
  let released = false;
  return () => {
    if (released) return;
    released = true;
    if (--lease.users > 0) return;
    leases.delete(folder);
    lease.lock.release();
  };
}
