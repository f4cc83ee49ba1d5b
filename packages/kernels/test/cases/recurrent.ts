import { Cell, packMatrix, recurrent } from "@rt/kernels/internal";
import { forEachIndex } from "./random.ts";

const sigmoid = (x) => 1 / (1 + Math.exp(-x));

/** `x(gate)` and `times(h, gate)` give vectors. Gives the next states. */
function step(cell, x, times, bias, [h, c]) {
  const gate = (index, fn) => times(h, index).map((own, k) => fn(own + x(index)[k]));
  if (cell === Cell.tanh || cell === Cell.relu)
    return [gate(0, cell === Cell.tanh ? Math.tanh : (v) => Math.max(v, 0))];
  if (cell === Cell.lstm) {
    const [input, output, forget, fresh] = [sigmoid, sigmoid, sigmoid, Math.tanh].map((fn, index) => gate(index, fn));
    const next = c.map((each, k) => forget[k] * each + input[k] * fresh[k]);
    return [next.map((each, k) => output[k] * Math.tanh(each)), next];
  }
  const [update, reset] = [gate(0, sigmoid), gate(1, sigmoid)];
  const resetIf = (holds, values) => values.map((each, k) => (holds ? each * reset[k] : each));
  const product = times(resetIf(cell === Cell.gru, h), 2).map((each, k) => each + bias[k]);
  const recalled = resetIf(cell !== Cell.gru, product);
  return [h.map((each, k) => (1 - update[k]) * Math.tanh(x(2)[k] + recalled[k]) + update[k] * each)];
}

export function recurrentCase(random) {
  const [steps, batch, hidden] = [
    random.size(6),
    random.size(random.pick([3, 30])),
    random.size(random.pick([20, 70])),
  ];
  const [cell, directions] = [random.pick(Object.values(Cell)), random.int(1, 2)];
  const [isReversed, hasInitial, hasLengths] = [random.flag(), random.flag(), random.flag()];
  const [gates, states] = cell === Cell.lstm ? [4, 2] : [cell >= Cell.gru ? 3 : 1, 1];
  const x = random.floats(steps * batch * directions * gates * hidden, 2);
  const matrices = Array.from({ length: directions * gates }, () => random.floats(hidden * hidden, hidden ** -0.5));
  const bias = random.floats(gates === 3 ? directions * hidden : 0);
  const initial = random.floats(hasInitial * states * batch * directions * hidden);
  const lengths = Int32Array.from({ length: hasLengths * batch }, () => random.int(0, steps));

  const expected = new Float64Array((steps + states) * batch * directions * hidden);
  forEachIndex([batch, directions], (sequence, direction) => {
    const place = (time) => (time * batch + sequence) * directions + direction;
    const vector = (data, index) => Array.from({ length: hidden }, (_, k) => data[index * hidden + k] ?? 0);
    const times = (h, gate) =>
      h.map((_, n) => h.reduce((sum, each, k) => sum + each * matrices[direction * gates + gate][k * hidden + n], 0));
    const length = lengths[sequence] ?? steps;
    if (hasLengths && length === 0) return;
    let sofar = Array.from({ length: states }, (_, state) => vector(initial, place(state)));
    for (let count = 0; count < length; count++) {
      const time = direction === 1 || isReversed ? length - 1 - count : count;
      const inputs = Array.from({ length: gates }, (_, gate) => vector(x, place(time) * gates + gate));
      sofar = step(cell, (gate) => inputs[gate], times, vector(bias, direction), sofar);
      expected.set(sofar[0], place(time) * hidden);
    }
    sofar.forEach((each, state) => expected.set(each, place(steps + state) * hidden));
  });
  const shape = { type: "f32", depth: hidden, columns: hidden, depthStride: hidden, columnStride: 1 };
  const weights = Float32Array.from(matrices.flatMap((data) => [...packMatrix({ ...shape, data }, "f32")]));
  return {
    kernel: recurrent,
    scalars: { steps, batch, directions, hidden, cell, isReversed, hasInitial, hasLengths },
    tensors: { x, weights, bias, initial, lengths },
    expected,
    bound: expected.map(() => 1e-5),
  };
}
