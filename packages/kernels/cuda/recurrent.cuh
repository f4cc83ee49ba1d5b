// The kernel `recurrent` of ../src/recurrent.ts. A block takes one sequence through all its steps, in one direction.
#pragma once

#include "ending.cuh"
#include "operands.cuh"

enum Cell { kTanhCell, kReluCell, kGru, kGruResetAfter, kLstm };

// A warp multiplies `state` with one panel of each gate from `first` up to `end`. Lanes 0 to 15 get a column each.
RT_DEVICE Quad MultiplyGates(const float* state, const float* panel, Offset gate_length, int hidden, int first,
                             int end) {
  const int lane = ThreadIndex() % 32;
  Quad sums[4] = {};
  _Pragma("unroll 2") for (int k = lane / 4; k < hidden; k += 8) RT_EACH(gate) {
    if (gate < first || gate >= end) continue;
    const Quad weights = LoadQuad(panel + gate * gate_length + k * kPanelColumns + lane % 4 * 4);
    RT_EACH(n) sums[gate].at[n] += state[k] * weights.at[n];
  }
  Quad own = {};
  RT_EACH(gate) RT_EACH(n) {
    RT_UNROLL for (int distance = 4; distance < 32; distance *= 2) sums[gate].at[n] +=
        Exchange(sums[gate].at[n], distance);
    if (n == lane / 4) own.at[gate] = sums[gate].at[n];
  }
  return own;
}

template <int kThreads, typename Arguments>
RT_DEVICE void Recurrent(const Arguments& a) {
  const int hidden = a.hidden, direction = BlockIndex() % a.directions, lane = ThreadIndex() % 32;
  const int gates = a.cell == kLstm ? 4 : a.cell >= kGru ? 3 : 1;
  const int length = a.has_lengths ? Max(Min(a.lengths[BlockIndex() / a.directions], a.steps), 0) : a.steps;
  const Offset step_length = Offset(a.batch) * a.directions * hidden, own = Offset(BlockIndex()) * hidden;
  const Offset gate_length = Offset(CeilDiv(hidden, kPanelColumns)) * kPanelColumns * hidden;
  // `extra` is the cell of an LSTM, or the state of a GRU after its reset.
  float *state = SharedMemory(), *next = state + hidden, *const extra = next + hidden;
  for (int unit = ThreadIndex(); unit < hidden; unit += kThreads) {
    state[unit] = a.has_initial && length > 0 ? a.initial[own + unit] : 0;
    extra[unit] = a.has_initial && length > 0 && a.cell == kLstm ? a.initial[step_length + own + unit] : 0;
    for (int step = length; step < a.steps; step++) a.y[step * step_length + own + unit] = 0;
  }
  SyncBlock();

  for (int count = 0; count < length; count++) {
    const int step = direction == 1 || a.is_reversed ? length - 1 - count : count;
    // `finish` gets a unit, and for each gate the part of the input and that of `source`.
    const auto for_units = [&](const float* source, int first, int end, auto finish) {
      for (int column = ThreadIndex() / 32 * kPanelColumns; column < hidden; column += kThreads / 32 * kPanelColumns) {
        const int unit = column + lane % 4 * 4 + lane / 4;
        const bool has_unit = lane < 16 && unit < hidden;
        Quad x = {};
        RT_EACH(gate)
        if (has_unit && gate < gates) x.at[gate] = a.x[(step * step_length + own) * gates + gate * hidden + unit];
        const float* panel = a.weights + direction * gates * gate_length + Offset(column) * hidden;
        const Quad sums = MultiplyGates(source, panel, gate_length, hidden, first, end);
        if (has_unit) finish(unit, x.at, sums.at);
      }
      SyncBlock();
    };
    const auto emit = [&](int unit, float value) { a.y[step * step_length + own + unit] = next[unit] = value; };
    const auto mix = [&](int unit, float update, float sum) {
      emit(unit, (1 - update) * tanhf(sum) + update * state[unit]);
    };
    const float* const bias = a.bias + direction * hidden;

    if (a.cell == kGru) {
      for_units(state, 0, 2, [&](int unit, const float* x, const float* h) {
        next[unit] = Sigmoid(x[0] + h[0]), extra[unit] = Sigmoid(x[1] + h[1]) * state[unit];
      });
      for_units(extra, 2, 3,
                [&](int unit, const float* x, const float* h) { mix(unit, next[unit], x[2] + h[2] + bias[unit]); });
    } else {
      for_units(state, 0, gates, [&](int unit, const float* x, const float* h) {
        const float first = x[0] + h[0];
        if (a.cell < kGru) return emit(unit, a.cell == kTanhCell ? tanhf(first) : Clamp(first, 0, Infinity()));
        if (a.cell != kLstm) return mix(unit, Sigmoid(first), x[2] + Sigmoid(x[1] + h[1]) * (h[2] + bias[unit]));
        extra[unit] = Sigmoid(x[2] + h[2]) * extra[unit] + Sigmoid(first) * tanhf(x[3] + h[3]);
        emit(unit, Sigmoid(x[1] + h[1]) * tanhf(extra[unit]));
      });
    }
    float* const used = state;
    state = next, next = used;
  }
  for (int unit = ThreadIndex(); unit < hidden; unit += kThreads) {
    a.y[a.steps * step_length + own + unit] = state[unit];
    if (a.cell == kLstm) a.y[(a.steps + 1) * step_length + own + unit] = extra[unit];
  }
}
