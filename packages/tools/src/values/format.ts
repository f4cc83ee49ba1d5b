import { elementCount } from "@rt/hal/internal";
import { codecOf, typeNamed } from "./codec.ts";
import { dataOf, formatType, type HostArray, type HostValue } from "./value.ts";

const DEFAULT_ELEMENT_LIMIT = 1024;

/** As in `2x2xi32=[1 2][3 4]`. Each row past `limit` elements ends in "...". */
export function formatArray(array: HostArray, limit: number = DEFAULT_ELEMENT_LIMIT): string {
  const { shape } = array;
  // A lone packed element has its byte to itself, which is how IREE's tools print it.
  const isLonePacked = elementCount(shape) === 1 && typeNamed(array.dtype).bits < 8;
  const codec = codecOf(isLonePacked ? "*8" : array.dtype);
  const data = dataOf(array);
  let next = 0;

  function formatRow(length: number): string {
    const shown = Math.min(length, limit - next);
    const tokens = Array.from({ length: shown }, () => codec.format(data, next++));
    return tokens.join(" ") + (shown < length ? "..." : "");
  }

  function formatAxis(axis: number): string {
    if (axis >= shape.length - 1) return formatRow(shape[axis] ?? 1);
    let text = "";
    for (let row = 0; row < shape[axis]; row++) text += `[${formatAxis(axis + 1)}]`;
    return text;
  }

  return `${formatType(array)}=${formatAxis(0)}`;
}

/** The name of a value's type in the VM. */
export function typeNameOf(value: HostValue): string {
  if (value.kind === "scalar") return value.array.dtype;
  if (value.kind === "null") return "empty";
  return value.kind === "other" ? value.typeName : value.kind;
}

export function formatValue(value: HostValue, limit: number): string {
  switch (value.kind) {
    case "null":
      return "(null)";
    case "scalar":
      return formatArray(value.array).toLowerCase();
    case "hal.buffer_view":
      return `${value.kind}\n${formatArray(value.array, limit)}`;
    case "vm.list":
      return `${value.kind}\n${formatValues("child_list", value.items, limit)}`;
    default:
      return `${typeNameOf(value)}\n(no printer)`;
  }
}

export function formatValues(name: string, values: readonly HostValue[], limit: number): string {
  return values.map((value, index) => `${name}[${index}]: ${formatValue(value, limit)}\n`).join("");
}
