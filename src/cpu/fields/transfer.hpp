// Moves charges to a grid three times as coarse, and its potential back. A wide B-spline is a sum
// of narrow ones, so this is exactly what spreading onto that grid and gathering from it would do.
#pragma once

#include "fields/convolution.hpp"

namespace nembed {

template <int D>
Key<D> parent_of(Key<D> key) {
  for (auto& part : key) part = part / rung_ratio - (part % rung_ratio < 0);
  return key;
}

template <class Real, int D>
class Transfer {
 public:
  using Strides = std::array<Id, D>;

  explicit Transfer(int order) {
    const Id cells = tile_cells<D>, side = cells + order - 1, last = (rung_ratio - 1) * order;
    const auto shares = shares_of(order);
    for (Id place = 0; place < rung_ratio; ++place) {
      // Fine node j of the child at `place` has the share number j + offset - 3 J in coarse node J.
      const Id offset = place * cells + (rung_ratio - 1) * (order - 1);
      const Id first = Id(chunk_count(std::max(offset - last, 0), rung_ratio));
      const Id count = std::min((side - 1 + offset) / rung_ratio + 1, side) - first;
      up_[place] = Axis(first, 0, count, side);
      down_[place] = Axis(0, first, side, count);
      for (Id coarse = 0; coarse < count; ++coarse) {
        for (Id fine = 0; fine < side; ++fine) {
          const Id k = fine + offset - rung_ratio * (first + coarse);
          if (k < 0 || k > last) continue;
          up_[place].set(coarse, fine, Real(shares[k]));
          down_[place].set(fine, coarse, Real(shares[k]));
        }
      }
    }
    half_ = round_up(side, lanes<Real>) * power(side, D - 1);
  }

  Index scratch_size() const { return 2 * half_; }

  // Adds the charges of the tile at `key` to those of its parent.
  void add_charges(const Key<D>& key, const Real* patch, Real* parent, Strides strides,
                   Real* scratch) const {
    apply(up_, key, patch, parent, strides, scratch);
  }

  // Adds the parent's potential to that of the tile at `key`.
  void add_potential(const Key<D>& key, const Real* parent, Real* block, Strides strides,
                     Real* scratch) const {
    apply(down_, key, parent, block, strides, scratch);
  }

 private:
  // A matrix that takes `inputs` nodes from `first_input` on to `outputs` from `first_output` on.
  struct Axis {
    Id first_output = 0, first_input = 0, outputs = 0, inputs = 0, padded = 0;
    std::vector<Real> by_output, by_input;

    Axis() = default;
    Axis(Id first_output, Id first_input, Id outputs, Id inputs)
        : first_output(first_output),
          first_input(first_input),
          outputs(outputs),
          inputs(inputs),
          padded(Id(round_up(outputs, lanes<Real>))),
          by_output(outputs * inputs),
          by_input(inputs * padded) {}

    void set(Id output, Id input, Real share) {
      by_output[output * inputs + input] = by_input[input * padded + output] = share;
    }
  };
  using Axes = std::array<Axis, rung_ratio>;

  // The coefficients of 3 ((1 + z + z^2) / 3)^order.
  static std::vector<double> shares_of(int order) {
    std::vector<double> shares{double(rung_ratio)};
    for (int step = 0; step < order; ++step) {
      std::vector<double> next(shares.size() + rung_ratio - 1);
      for (std::size_t k = 0; k < shares.size(); ++k) {
        for (int j = 0; j < rung_ratio; ++j) next[k + j] += shares[k] / rung_ratio;
      }
      shares = std::move(next);
    }
    return shares;
  }

  // out = factors times rows: `count` by `terms`, and `terms` by `length`, a multiple of the lanes.
  static void multiply(const Real* factors, Index stride, Id count, Id terms, const Real* rows,
                       Index length, Real* out) {
    constexpr int together = 8;
    for (Id first = 0; first < count; first += together) {
      Id row[together];
      for (int r = 0; r < together; ++r) row[r] = std::min(first + r, count - 1);
      for (Index i = 0; i < length; i += lanes<Real>) {
        Vec<Real> sums[together] = {};
        for (Id k = 0; k < terms; ++k) {
          const auto term = load(rows + k * length + i);
          NEMBED_UNROLL
          for (int r = 0; r < together; ++r) sums[r] += factors[row[r] * stride + k] * term;
        }
        NEMBED_UNROLL
        for (int r = 0; r < together; ++r) store(out + row[r] * length + i, sums[r]);
      }
    }
  }

  void apply(const Axes& axes, const Key<D>& key, const Real* in, Real* out, Strides strides,
             Real* scratch) const {
    const Key<D> parent = parent_of<D>(key);
    static const Axis absent(0, 0, 1, 1);
    const Axis* along[3] = {&absent, &absent, &absent};
    Index step[3] = {};
    for (int axis = 0; axis < D; ++axis) {
      along[axis] = &axes[key[axis] - rung_ratio * parent[axis]];
      step[axis] = strides[axis];
      in += along[axis]->first_input * step[axis];
      out += along[axis]->first_output * step[axis];
    }
    const Axis &x = *along[0], &y = *along[1], &z = *along[2];
    const Index row = x.padded, plane = row * y.outputs;
    Real *done = scratch, *spare = scratch + half_;
    for (Id k = 0; k < z.inputs; ++k) {
      multiply(in + k * step[2], step[1], y.inputs, x.inputs, x.by_input.data(), row,
               D > 1 ? spare : done);
      if (D > 1)
        multiply(y.by_output.data(), y.inputs, y.outputs, y.inputs, spare, row, done + k * plane);
    }
    if (D > 2) {
      multiply(z.by_output.data(), z.inputs, z.outputs, z.inputs, done, plane, spare);
      done = spare;
    }
    for (Id k = 0; k < z.outputs; ++k) {
      for (Id j = 0; j < y.outputs; ++j)
        add_row(done + k * plane + j * row, out + k * step[2] + j * step[1], x.outputs);
    }
  }

  Axes up_, down_;
  Index half_;
};

}  // namespace nembed
