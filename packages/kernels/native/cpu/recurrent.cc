// RNN, GRU and LSTM. Workgroups cannot wait for each other, so each takes all the steps of a few sequences in one
// direction.
#include "cpu/kernels.h"
#include "cpu/tile.h"
#include "simd/functions.h"

namespace rt::kernels::RT_SET {
namespace {

constexpr Index kMaxHidden = 8192, kMaxSequences = 12;

constexpr Index GatesOf(Cell cell) { return cell == Cell::kLstm ? 4 : cell >= Cell::kGru ? 3 : 1; }

RT_INLINE Vec TanhOf(Vec x) { return Tanh(Several<1>{{x}}).at[0]; }

class Sequences {
 public:
  Sequences(const RecurrentParameters& p, Index direction, Range batch)
      : p_(p),
        cell_(p.cell),
        hidden_(p.hidden),
        gate_(RoundUp(hidden_, kPanel)),
        gates_(GatesOf(cell_)),
        direction_(direction),
        batch_(batch) {}

  void Run() {
    const Index states = cell_ == Cell::kLstm ? 2 : 1;
    Index longest = 0;
    for (Index i = 0; i < batch_.size(); i++) {
      longest = Max(longest, LengthOf(i));
      for (Index state = 0; state < states; state++) {
        const bool is_given = p_.has_initial && (LengthOf(i) > 0 || !p_.has_lengths);
        Copy(is_given ? p_.initial.data() + PlaceOf(state, i) * hidden_ : nullptr, Result(p_.steps + state, i));
      }
      for (Index time = LengthOf(i); time < p_.steps; time++) Copy(nullptr, Result(time, i));
    }
    for (Index step = 0; step < longest; step++) {
      const auto for_running = [&](auto use) RT_LAMBDA {
        for (Index i = 0; i < batch_.size(); i++) {
          const Index length = LengthOf(i);
          if (step < length) use(i, direction_ == 1 || p_.is_reversed ? length - 1 - step : step);
        }
      };
      const bool resets_first = cell_ == Cell::kGru;
      MultiplyGates(Result(p_.steps, 0), p_.directions * hidden_, {0, gates_ - resets_first});
      if (resets_first) {
        for (Index i = 0; i < batch_.size(); i++) Copy(nullptr, reset_ + i * hidden_);
        for_running([&](Index i, Index time) { Reset(i, time); });
        MultiplyGates(reset_, hidden_, {2, 3});
      }
      for_running([&](Index i, Index time) { Step(i, time); });
    }
  }

 private:
  Index LengthOf(Index i) const {
    return p_.has_lengths ? Clamp(p_.lengths.data()[batch_.first + i], 0, p_.steps) : p_.steps;
  }
  Index PlaceOf(Index time, Index i) const { return (time * p_.batch + batch_.first + i) * p_.directions + direction_; }
  // The states follow the last step.
  float* Result(Index time, Index i) const { return p_.y.data() + PlaceOf(time, i) * hidden_; }

  // Null gives zeros.
  void Copy(const float* from, float* to) const {
    ForVectors(hidden_, [&](Index k, Index count)
                            RT_LAMBDA { StoreFirst(to + k, from ? LoadFirst(from + k, count) : Vec{}, count); });
  }

  void MultiplyGates(const float* states, Index stride, Range gates) {
    MultiplyBlock({.a = states,
                   .a_row_stride = stride,
                   .b = p_.weights.data() + (direction_ * gates_ + gates.first) * gate_ * hidden_,
                   .b_panel_bytes = hidden_ * kF32Tiles.row_bytes,
                   .depth = hidden_,
                   .c = sums_ + gates.first * gate_,
                   .c_row_stride = gates_ * gate_,
                   .columns = gates.size() * gate_},
                  batch_.size());
  }

  // Calls `use(k, count, input, own)` for each vector. Those give a gate's share of the input, and of the state.
  template <typename Use>
  RT_INLINE void ForGates(Index i, Index time, Use use) const {
    const Index hidden = hidden_, width = gate_;
    const float *x = p_.x.data() + PlaceOf(time, i) * gates_ * hidden, *sums = sums_ + i * gates_ * width;
    ForVectors(hidden, [&](Index k, Index count) RT_LAMBDA {
      use(
          k, count, [&](int gate) RT_LAMBDA { return LoadFirst(x + gate * hidden + k, count); },
          [&](int gate) RT_LAMBDA { return Load(sums + gate * width + k); });
    });
  }

  void Reset(Index i, Index time) {
    const float* h = Result(p_.steps, i);
    ForGates(i, time, [&](Index k, Index count, auto input, auto own) RT_LAMBDA {
      StoreFirst(reset_ + i * hidden_ + k, Sigmoid(Several<1>{{input(1) + own(1)}}).at[0] * LoadFirst(h + k, count),
                 count);
    });
  }

  void Step(Index i, Index time) const {
    float *const y = Result(time, i), *const h = Result(p_.steps, i), *const c = Result(p_.steps + 1, i);
    const float* const bias = p_.bias.data() + direction_ * hidden_;
    const Cell cell = cell_;
    ForGates(i, time, [&](Index k, Index count, auto input, auto own) RT_LAMBDA {
      const auto sum = [&](int gate) RT_LAMBDA { return input(gate) + own(gate); };
      Vec next;
      if (cell == Cell::kLstm) {
        const auto open = Sigmoid(Several<3>::Of(sum));
        const Vec kept = open.at[2] * LoadFirst(c + k, count) + open.at[0] * TanhOf(sum(3));
        StoreFirst(c + k, kept, count);
        next = open.at[1] * TanhOf(kept);
      } else if (cell >= Cell::kGru) {
        const auto open = Sigmoid(Several<2>::Of(sum));
        const Vec recalled = (own(2) + LoadFirst(bias + k, count)) * (cell == Cell::kGru ? Splat(1) : open.at[1]);
        next = (1 - open.at[0]) * TanhOf(input(2) + recalled) + open.at[0] * LoadFirst(h + k, count);
      } else {
        next = cell == Cell::kTanh ? TanhOf(sum(0)) : Max(Vec{}, sum(0));
      }
      StoreFirst(h + k, next, count);
      StoreFirst(y + k, next, count);
    });
  }

  const RecurrentParameters& p_;
  const Cell cell_;
  // `gate_` is the width of a gate in the weights and the sums.
  const Index hidden_, gate_, gates_, direction_;
  const Range batch_;
  alignas(64) float sums_[kMaxSequences * 4 * kMaxHidden];
  alignas(64) float reset_[kMaxSequences * kMaxHidden];
};

}  // namespace

bool Recurrent(const RecurrentParameters& p, Share share) {
  if (uint32_t(Cell(p.cell)) > uint32_t(Cell::kLstm) || p.directions < 1 || p.directions > 2) return false;
  if (p.hidden > kMaxHidden || p.steps < 0) return false;
  if (p.hidden <= 0 || p.batch <= 0) return true;
  const Index parts = Clamp(CeilDiv(share.threads, p.directions), CeilDiv(p.batch, kMaxSequences), p.batch);
  const Range units = share.Of(p.directions * parts);
  for (Index unit = units.first; unit < units.end; unit++) {
    Sequences sequences(p, unit / parts, EvenPart(p.batch, unit % parts, parts));
    sequences.Run();
  }
  return true;
}

}  // namespace rt::kernels::RT_SET
