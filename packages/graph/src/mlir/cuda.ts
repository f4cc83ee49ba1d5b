// Launches of rt's own kernels on an NVIDIA GPU. Each kernel is an executable, with an export for each form in use.
import type { CudaForm, CudaProgram, Launch, Signature } from "@rt/kernels/internal";
import type { Size } from "../sizes/formula.ts";
import * as size from "../sizes/index.ts";
import type { FunctionWriter } from "./tensors.ts";

const WORKLOAD = "%device: !hal.device, %form: index, %blocks: index";

/** An export that is not the one asked for hands on to the next. The host decides that while it records. */
function exportOf(layout: string, form: CudaForm, ordinal: number, next: CudaForm | undefined): string {
  const condition = `condition(${WORKLOAD}) -> i1 {
      %own = arith.constant ${ordinal} : index
      %isOwn = arith.cmpi eq, %form, %own : index
      hal.return %isOwn : i1
    } fallback(@${next?.name})`;
  return `    hal.executable.export public @${form.name} ordinal(${ordinal}) layout(${layout}) ${next ? condition : ""} count(${WORKLOAD}) -> (index, index, index) {
      %one = arith.constant 1 : index
      hal.return %blocks, %one, %one : index, index, index
    } <workgroup_size = [${form.threads} : index, 1 : index, 1 : index], workgroup_local_memory = ${form.sharedBytes}>`;
}

/** Its PTX is the attribute `#ptx_NAME`, which must be defined before the module. */
export function executableOf({ name, kernel: { tensors, scalars }, forms }: CudaProgram): string {
  const bindings = tensors.map(
    (_, index) => `#hal.pipeline.binding<storage_buffer, "${index < tensors.length - 1 ? "ReadOnly|" : ""}Indirect">`,
  );
  const layout = `#hal.pipeline.layout<constants = ${scalars.length}, bindings = [${bindings.join(", ")}], flags = Indirect>`;
  const object = `#hal.executable.object<{path = "${name}.ptx", data = #ptx_${name}}>`;
  return `  hal.executable.source private @${name} <objects = <{#hal.executable.target<"cuda", "cuda-nvptx-fb"> = [${object}]}>> {
${forms.map((form, index) => exportOf(layout, form, index, forms[index + 1])).join("\n")}
  }`;
}

/** The export to dispatch, with its workload. */
export function launchTarget(code: FunctionWriter, kernel: Signature, launches: readonly Launch<Size>[]): string {
  const name = kernel.symbol;
  const program = code.cudaPrograms.get(name) ?? { name, kernel, forms: [] };
  const known = program.forms.map((form) => form.name);
  const forms = [...program.forms, ...launches.map(({ form }) => form).filter((form) => !known.includes(form.name))];
  code.cudaPrograms.set(name, { ...program, forms });

  const ordinals = launches.map(({ form }) => forms.findIndex((each) => each.name === form.name));
  const chosen = (choices: readonly Size[]): string =>
    code.size(choices.reduceRight((later, own, index) => size.select(launches[index].suits, own, later)));
  return `@${name}::@${forms[Math.min(...ordinals)].name}[${chosen(ordinals)}, ${chosen(launches.map(({ blocks }) => blocks))}]`;
}
