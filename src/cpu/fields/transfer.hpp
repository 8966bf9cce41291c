// Moves charges to a grid three times as coarse, and its potential back. A wide B-spline is a sum
// of narrow ones, so this is exactly what spreading onto that grid and gathering from it would do.
#pragma once

#include "fields/band.hpp"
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

  // Making one takes as long as a small map's whole field.
  static const Transfer& of_order(int order) {
    static const std::array all{Transfer(4), Transfer(6), Transfer(8), Transfer(12)};
    return all[std::min(order / 2 - 2, 3)];
  }

  explicit Transfer(int order) {
    const Id cells = tile_cells<D>, side = cells + order - 1, last = (rung_ratio - 1) * order;
    const auto shares = shares_of(order);
    for (Id place = 0; place < rung_ratio; ++place) {
      // Fine node j of the child at `place` has the share number j + offset - 3 J in coarse node J.
      const Id offset = place * cells + (rung_ratio - 1) * (order - 1);
      const Id first = Id(chunk_count(std::max(offset - last, 0), rung_ratio));
      const Id count = std::min((side - 1 + offset) / rung_ratio + 1, side) - first;
      const auto share = [&](Id coarse, Id fine) {
        const Id k = fine + offset - rung_ratio * (first + coarse);
        return k < 0 || k > last ? 0 : Real(shares[k]);
      };
      first_coarse_[place] = first;
      up_[place] = Band<Real>(count, side, share);
      down_[place] = Band<Real>(side, count, [&](Id j, Id k) { return share(k, j); });
    }
    half_ = round_up(side, lanes<Real>) * power(side, D - 1);
  }

  Index scratch_size() const { return 2 * half_; }

  // Adds the charges of the tile at `key` to those of its parent. Here and below, the first axis is
  // the dearest, and has its turn while the others are coarse. Rows are read and added to in whole
  // vectors.
  void add_charges(const Key<D>& key, const Real* patch, Real* parent, Strides strides,
                   Real* scratch) const {
    const auto [along, corner] = bands_for(up_, key, strides);
    const Band<Real>&x = *along[0], &y = *along[D > 1], &z = *along[D - 1];
    const Index row = round_up(x.inputs, lanes<Real>), plane = row * y.inputs;
    parent += corner;
    if constexpr (D == 1) {
      x.template along_rows<true>({patch, 0}, 1, {parent, 0});
    } else if constexpr (D == 2) {
      y.template across_rows<false>({patch, strides[1]}, row, {scratch, row});
      x.template along_rows<true>({scratch, row}, y.outputs, {parent, strides[1]});
    } else {
      for (Id j = 0; j < y.inputs; ++j) {
        z.template across_rows<false>({patch + j * strides[1], strides[2]}, row,
                                      {scratch + j * row, plane});
      }
      for (Id k = 0; k < z.outputs; ++k) {
        y.template across_rows<false>({scratch + k * plane, row}, row, {scratch + half_, row});
        x.template along_rows<true>({scratch + half_, row}, y.outputs,
                                    {parent + k * strides[2], strides[1]});
      }
    }
  }

  // Adds the parent's potential to that of the tile at `key`.
  void add_potential(const Key<D>& key, const Real* parent, Real* block, Strides strides,
                     Real* scratch) const {
    const auto [along, corner] = bands_for(down_, key, strides);
    const Band<Real>&x = *along[0], &y = *along[D > 1], &z = *along[D - 1];
    const Index row = round_up(x.outputs, lanes<Real>), plane = row * y.outputs;
    parent += corner;
    if constexpr (D == 1) {
      x.template along_rows<true>({parent, 0}, 1, {block, 0});
    } else if constexpr (D == 2) {
      x.template along_rows<false>({parent, strides[1]}, y.inputs, {scratch, row});
      y.template across_rows<true>({scratch, row}, row, {block, strides[1]});
    } else {
      for (Id k = 0; k < z.inputs; ++k) {
        x.template along_rows<false>({parent + k * strides[2], strides[1]}, y.inputs,
                                     {scratch + half_, row});
        y.template across_rows<false>({scratch + half_, row}, row, {scratch + k * plane, row});
      }
      for (Id j = 0; j < y.outputs; ++j) {
        z.template across_rows<true>({scratch + j * row, plane}, row,
                                     {block + j * strides[1], strides[2]});
      }
    }
  }

 private:
  using Bands = std::array<Band<Real>, rung_ratio>;  // for each place within the parent

  // The matrix of each axis, and the first of the parent's nodes that the tile touches.
  std::pair<std::array<const Band<Real>*, D>, Index> bands_for(const Bands& bands,
                                                               const Key<D>& key,
                                                               Strides strides) const {
    const Key<D> parent = parent_of<D>(key);
    std::array<const Band<Real>*, D> along;
    Index corner = 0;
    for (int axis = 0; axis < D; ++axis) {
      const Id place = key[axis] - rung_ratio * parent[axis];
      along[axis] = &bands[place];
      corner += Index(first_coarse_[place]) * strides[axis];
    }
    return {along, corner};
  }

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

  Bands up_, down_;
  std::array<Id, rung_ratio> first_coarse_;
  Index half_;
};

}  // namespace nembed
