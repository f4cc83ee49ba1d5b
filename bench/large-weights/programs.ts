// The two programs of the benchmark, as MLIR. Parameter `i` is named `w<i>`, and belongs to device `i % DEVICES`.
export const DEVICES = 8;

const devices = Array.from({ length: DEVICES }, (_, index) => index);

export const COMPILER_FLAGS: readonly string[] = [
  ...devices.map((device) => `--iree-hal-target-device=d${device}=local[${device}]`),
  "--iree-hal-local-target-device-backends=llvm-cpu",
  "--iree-llvmcpu-target-cpu=host",
];

export function indicesOn(device: number, count: number): number[] {
  return Array.from({ length: count / DEVICES }, (_, row) => row * DEVICES + device);
}

/** Adds up every i32 of a device's parameters, so that all their bytes are touched. */
function sumOn(device: number, count: number, type: string): string {
  const steps = indicesOn(device, count).map(
    (index, row) => `
  %w${index} = util.global.load @w${index} : ${type}
  %sum${device}_${row + 1} = linalg.reduce { arith.addi } ins(%w${index} : ${type})
      outs(%sum${device}_${row} : tensor<i32>) dimensions = [0]`,
  );
  return `
  %sum${device}_0 = flow.tensor.transfer %start : tensor<i32> to #hal.device.promise<@d${device}>${steps.join("")}
  %result${device} = flow.tensor.transfer %sum${device}_${steps.length} : tensor<i32> to #hal.device.promise<@d0>`;
}

/** An ordinary sharded model. `ready` does nothing, and `sum` gives a checksum for each device. */
export function modelProgram(count: number, bytesEach: number): string {
  const type = `tensor<${bytesEach / 4}xi32>`;
  const globals = Array.from({ length: count }, (_, index) => {
    const affinity = `{stream.affinity = #hal.device.promise<@d${index % DEVICES}>}`;
    return `util.global private @w${index} ${affinity} = #flow.parameter.named<"model"::"w${index}"> : ${type}`;
  });
  const types = devices.map(() => "tensor<i32>").join(", ");
  return `${globals.join("\n")}
util.func public @ready() {
  util.return
}
util.func public @sum(%start: tensor<i32> {iree.abi.affinity = #hal.device.promise<@d0>}) -> (${types}) {
${devices.map((device) => sumOn(device, count, type)).join("")}
  util.return ${devices.map((device) => `%result${device}`).join(", ")} : ${types}
}`;
}

function constantOf(bytes: Buffer): string {
  return `util.buffer.constant : !util.buffer = dense<"0x${bytes.toString("hex")}"> : vector<${bytes.length}xi8>`;
}

function loadOn(device: number, count: number, bytesEach: number): string {
  const names = indicesOn(device, count).map((index) => `w${index}`);
  let end = 0;
  const keys = Uint32Array.from(names.flatMap((name) => [(end += name.length) - name.length, name.length]));
  const spans = BigUint64Array.from(names.flatMap(() => [0n, 0n, BigInt(bytesEach)]));
  return `
  %ordinal${device} = arith.constant ${device} : index
  %device${device} = hal.devices.get %ordinal${device} : !hal.device
  %done${device} = hal.fence.create device(%device${device} : !hal.device) flags("None") : !hal.fence
  %keys${device} = ${constantOf(Buffer.from(keys.buffer))}
  %text${device} = ${constantOf(Buffer.from(names.join("")))}
  %spans${device} = ${constantOf(Buffer.from(spans.buffer))}
  %buffers${device} = util.call @io_parameters.load(%device${device}, %any, %now, %done${device}, %scope, %any, %types, %usage,
      %keys${device}, %text${device}, %spans${device}) : ${LOAD_TYPE}`;
}

const LOAD_TYPE =
  "(!hal.device, i64, !hal.fence, !hal.fence, !util.buffer, i64, i32, i32, !util.buffer, !util.buffer, !util.buffer)" +
  " -> !util.list<!hal.buffer>";

/**
 * `ready` makes the calls that a model's initializer would. The compiler takes minutes for some thousands of globals,
 * so the calls are written out.
 */
export function loaderProgram(count: number, bytesEach: number): string {
  return `util.func private @io_parameters.load${LOAD_TYPE}
${devices.map((device) => `util.global public mutable @kept${device} : !util.list<!hal.buffer>`).join("\n")}
util.func public @ready() {
  %any = arith.constant -1 : i64
  %forever = arith.constant -1 : i32
  // Device-local memory, for transfers and dispatches, and never written.
  %types = arith.constant 48 : i32
  %usage = arith.constant 527363 : i32
  %now = util.null : !hal.fence
  %scope = util.buffer.constant : !util.buffer = "model"
${devices.map((device) => loadOn(device, count, bytesEach)).join("")}
  %status = hal.fence.await until([${devices.map((device) => `%done${device}`).join(", ")}]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "the load failed"
${devices.map((device) => `  util.global.store %buffers${device}, @kept${device} : !util.list<!hal.buffer>`).join("\n")}
  util.return
}`;
}
