import { RtError } from "@rt/base";
import { describe, invalidArgument, nearestNames, Shared, toRtError } from "@rt/base/internal";
import { malformed } from "./format/errors.ts";
import type { CallFrame, HostModule } from "./host-module.ts";
import { Instance, type LinkedFunction } from "./instance.ts";
import { LIMITS } from "./limits.ts";
import { bindImports, bytecodeProvider, hostProvider, type Provider } from "./link.ts";
import { exportInfo } from "./module.ts";
import { Program } from "./program.ts";
import { VmFunction } from "./vm-function.ts";

const INITIALIZER = "__init";
const FINALIZER = "__deinit";
const MAX_NAMES_LISTED = 20;

function isOrdinary(name: string): boolean {
  return name !== INITIALIZER && name !== FINALIZER;
}

/** A step of tearing down has no caller to throw to, and must not stop the steps after it. */
function warnOnFailure(what: string, step: () => void): void {
  try {
    step();
  } catch (thrown) {
    const { code, message } = toRtError(thrown);
    process.emitWarning(`${what} failed: ${code}; ${message}`, "RtWarning");
  }
}

/** Modules linked together, with their state. */
export class VmContext extends Shared {
  private readonly instances: Instance[] = [];
  private readonly hosts: { module: HostModule; state: unknown }[] = [];
  /** The modules whose `__deinit` has to run when the context ends. */
  private readonly initialized: Instance[] = [];
  private readonly resolved = new Map<string, VmFunction>();
  private stateful = false;

  /** Links the modules, and runs nothing of them yet. */
  static link(modules: readonly (Program | HostModule)[], trace: Instance["trace"]): VmContext {
    const context = new VmContext();
    try {
      const providers: Provider[] = [];
      for (const module of modules) {
        providers.push(
          module instanceof Program ? context.addProgram(module, providers, trace) : context.addHost(module),
        );
      }
      return context;
    } catch (thrown) {
      context.release();
      throw toRtError(thrown);
    }
  }

  /** Some export other than `__init` and `__deinit` can write a global. */
  get isStateful(): boolean {
    return this.stateful;
  }

  initializeSync(frame: CallFrame): void {
    for (const instance of this.instances) {
      this.entry(instance, INITIALIZER, this)?.invokeSync([], frame);
      this.initialized.push(instance);
    }
  }

  async initialize(frame: CallFrame): Promise<void> {
    for (const instance of this.instances) {
      await this.entry(instance, INITIALIZER, this)?.invoke([], frame);
      this.initialized.push(instance);
    }
  }

  /** `main` is that export of the last module that has it. `module.main` names the module too. */
  resolve(name: string): VmFunction {
    let found = this.resolved.get(name);
    if (!found) this.resolved.set(name, (found = this.find(name)));
    return found;
  }

  protected override destroy(): void {
    for (const instance of this.initialized.splice(0).reverse()) {
      warnOnFailure(`${instance.program.definition.name}.${FINALIZER}`, () => {
        const finalizer = this.entry(instance, FINALIZER, undefined);
        if (!finalizer) return;
        const deadline = performance.now() + LIMITS.deinitMilliseconds;
        finalizer.invokeSync([], { blocking: true, deadline, signal: undefined, scope: undefined });
      });
    }
    for (const instance of this.instances.splice(0).reverse()) instance.free();
    for (const { module, state } of this.hosts.splice(0).reverse()) {
      warnOnFailure(`destroyState() of ${module.name}`, () => module.destroyState?.(state));
    }
    this.resolved.clear();
  }

  private addHost(module: HostModule): Provider {
    const state = module.createState();
    this.hosts.push({ module, state });
    return hostProvider(module, state);
  }

  private addProgram(program: Program, providers: readonly Provider[], trace: Instance["trace"]): Provider {
    program.image.owner.checkIntact();
    const instance = new Instance(program, bindImports(program.definition, providers), trace);
    this.instances.push(instance);
    for (const [name, { writesGlobals, signature }] of instance.exports) {
      if (isOrdinary(name)) this.stateful ||= writesGlobals;
      else if (signature.text !== "v_v") throw malformed(`${name} has the signature ${signature.text}, not v_v`);
    }
    return bytecodeProvider(instance);
  }

  private entry(instance: Instance, name: string, context: Shared | undefined): VmFunction | undefined {
    const linked: LinkedFunction | undefined = instance.exports.get(name);
    return linked && new VmFunction(linked, exportInfo(linked.definition, { name, ordinal: linked.ordinal }), context);
  }

  private find(name: string): VmFunction {
    if (typeof name !== "string") throw invalidArgument("name", "the name of a function", name);
    for (const instance of this.instances.toReversed()) {
      const prefix = `${instance.program.definition.name}.`;
      const local = name.startsWith(prefix) && !instance.exports.has(name) ? name.slice(prefix.length) : name;
      const found = this.entry(instance, local, this);
      if (found) return found;
    }
    throw this.notFound(name);
  }

  private notFound(wanted: string): RtError {
    const names = this.instances.toReversed().flatMap(({ exports }) => [...exports.keys()].filter(isOrdinary));
    const more = names.length > MAX_NAMES_LISTED ? ` and ${names.length - MAX_NAMES_LISTED} more` : "";
    const listed =
      names.length > 0 ? `the functions are: ${names.slice(0, MAX_NAMES_LISTED).join(", ")}${more}` : "there are none";
    const nearest = nearestNames(wanted.slice(wanted.indexOf(".") + 1), names);
    const hint = nearest.length > 0 ? ` (did you mean ${nearest.map(describe).join(" or ")}?)` : "";
    return new RtError("NOT_FOUND", `no function is named ${describe(wanted)}${hint}; ${listed}`);
  }
}
