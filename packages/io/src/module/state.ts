import { RtError } from "@rt/base";
import type { NativeBytes } from "@rt/base/internal";
import { quote } from "@rt/formats/internal";
import type { ParameterFile } from "../parameter-file.ts";
import { NO_SCOPE, type Parameter, type ParameterSet } from "../parameter-set.ts";
import type { ProgressMeter } from "./progress.ts";

/** What one context keeps. */
export class ModuleState {
  readonly set: ParameterSet;
  readonly meter: ProgressMeter | undefined;
  private readonly mappings = new Map<ParameterFile, { readonly of: NativeBytes; readonly mapping: NativeBytes }>();
  private readonly scopesServed = new Map<Parameter, string>();

  /** The caller retains `set` for it, and it releases that reference when it ends. */
  constructor(set: ParameterSet, meter: ProgressMeter | undefined) {
    this.set = set;
    this.meter = meter;
  }

  find(scope: string, name: string): Parameter {
    const parameter = this.set.find(scope, name);
    if (parameter.scope !== NO_SCOPE) return parameter;
    const earlier = this.scopesServed.get(parameter) ?? scope;
    this.scopesServed.set(parameter, earlier);
    if (earlier === scope) return parameter;
    throw new RtError(
      "FAILED_PRECONDITION",
      `the module has a parameter ${quote(name)} in the scopes ${quote(earlier)} and ${quote(scope)}, but ` +
        `${parameter.file.path} was given with no scope; name each file's scope, as in --parameters=SCOPE=FILE`,
    );
  }

  /** This context's own read-only mapping, borrowed. It shares its pages with other contexts. */
  mappingOf(file: ParameterFile): NativeBytes {
    const known = this.mappings.get(file);
    if (known?.of === file.content) return known.mapping;
    const mapping = file.content.remap();
    known?.mapping.release();
    this.mappings.set(file, { of: file.content, mapping });
    return mapping;
  }

  destroy(): void {
    for (const { mapping } of this.mappings.values()) mapping.release();
    this.mappings.clear();
    this.set.release();
  }
}
