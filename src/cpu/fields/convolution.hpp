// A separable convolution on a grid that exists only as tiles. Each tile of sources has a patch of
// charges; a tile of targets collects the patches within reach into a block and convolves that.
#pragma once

#include "fields/spline.hpp"

namespace nembed {

template <class Real>
NEMBED_INLINE void add_row(const Real* __restrict from, Real* __restrict to, Index count,
                           Real factor = 1) {
  for (Index i = 0; i < count; ++i) to[i] += factor * from[i];
}

// Patches of one size, by their tile.
template <class Real, int D>
class PatchTable {
 public:
  explicit PatchTable(Index patch_size) : patch_size_(patch_size) {}

  // Patches move, so add all tiles before taking any.
  Id add(const Key<D>& key) { return table_.insert(key); }
  void allocate() { patches_.resize(count() * patch_size_); }

  Id count() const { return Id(keys().size()); }
  const std::vector<Key<D>>& keys() const { return table_.keys(); }
  Real* patch(Id tile) { return &patches_[tile * patch_size_]; }
  const Real* patch(Id tile) const { return &patches_[tile * patch_size_]; }

  // Null if there is no such tile.
  const Real* find(const Key<D>& key) const {
    const Id tile = count() ? table_.find(key) : -1;
    return tile < 0 ? nullptr : patch(tile);
  }

 private:
  Index patch_size_;
  KeyTable<D> table_;
  Buffer<Real> patches_;
};

template <class Real, int D>
class Convolution {
  // Vectors that are summed at once, to hide the latency of the additions.
  static constexpr int unrolled = 8;
  static constexpr Index overrun = unrolled * lanes<Real> + 16;
  static constexpr int cells = tile_cells<D>;

  std::vector<Real> taps_;
  Id radius_;

 public:
  using Strides = std::array<Id, D>;

  Convolution(int order, const std::vector<double>& taps)
      : taps_(taps.begin(), taps.end()),
        radius_(Id(taps.size() / 2)),
        patch_side(cells + order - 1),
        block_side(patch_side + 2 * radius_),
        patch_strides(strides_of(patch_side, patch_side)),
        block_strides(strides_of(Id(round_up(block_side, lanes<Real>)), block_side)),
        patch_size(round_up(power(patch_side, D) + 16, 16)),
        block_size(Index(block_strides[D - 1]) * block_side + overrun),
        plane_size(Index(block_strides[std::min(1, D - 1)] + 1) * block_side + overrun) {}

  // Leaves the potential on the nodes of the tile at `key` in `block`, with the block's strides.
  // patches_at(key, add) calls add(patch) for each patch of a tile; null is skipped.
  template <class PatchesAt>
  void potential(const Key<D>& key, const PatchesAt& patches_at, Real weight, Real* block,
                 Real* spare_plane) const {
    std::fill_n(block, block_size, Real(0));
    const Id tiles_in_reach = (patch_side + radius_ - 1) / cells;
    Key<D> low, high;
    for (int axis = 0; axis < D; ++axis) {
      low[axis] = key[axis] - tiles_in_reach;
      high[axis] = key[axis] + tiles_in_reach;
    }
    for_each_key<D>(low, high, [&](const Key<D>& other) {
      patches_at(other, [&](const Real* patch) {
        if (patch) add_patch(key, other, patch, weight, block);
      });
    });
    convolve_block(block, spare_plane);
  }

  const Id patch_side, block_side;
  const Strides patch_strides, block_strides;
  const Index patch_size, block_size, plane_size;

 private:
  static Strides strides_of(Id row, Id side) {
    Strides strides{1};
    for (int axis = 1; axis < D; ++axis) strides[axis] = axis == 1 ? row : strides[axis - 1] * side;
    return strides;
  }

  void add_patch(const Key<D>& key, const Key<D>& other, const Real* patch, Real weight,
                 Real* block) const {
    Key<D> shift, first, last;  // the overlap, in the patch's nodes
    for (int axis = 0; axis < D; ++axis) {
      shift[axis] = (other[axis] - key[axis]) * cells + radius_;
      first[axis] = std::max(0, -shift[axis]);
      last[axis] = std::min(patch_side, block_side - shift[axis]) - 1;
    }
    // In whole vectors, whose lanes past a row's end add nothing.
    const Id length = last[0] - first[0] + 1, rows = D > 1 ? last[D > 1] - first[D > 1] + 1 : 1;
    const Index from_step = patch_strides[D > 1], to_step = block_strides[D > 1];
    last[0] = first[0];
    last[D > 1] = first[D > 1];
    for_each_key<D>(first, last, [&](const Key<D>& node) {
      const Real* from = patch;
      Real* to = block;
      for (int axis = 0; axis < D; ++axis) {
        from += node[axis] * patch_strides[axis];
        to += (node[axis] + shift[axis]) * block_strides[axis];
      }
      for (Id i = 0; i < length; i += lanes<Real>) {
        using V = Vec<Real>;
        const V factors = lane_numbers<V>() < Real(length - i) ? splat<V>(weight) : V{};
        for (Id r = 0; r < rows; ++r) {
          Real* nodes = to + r * to_step + i;
          store(nodes, load(nodes) + factors * load(from + r * from_step + i));
        }
      }
    });
  }

  // out[i] = sum of taps[k] in[i + k stride] for i < count. Both overrun by `unrolled` vectors.
  void convolve(const Real* in, Index stride, Real* out, Index count) const {
    for (Index i = 0; i < count; i += unrolled * lanes<Real>) {
      Vec<Real> sums[unrolled] = {};
      const Real* from = in + i;
      for (const Real tap : taps_) {
        NEMBED_UNROLL
        for (int v = 0; v < unrolled; ++v) sums[v] += tap * load(from + v * lanes<Real>);
        from += stride;
      }
      NEMBED_UNROLL
      for (int v = 0; v < unrolled; ++v) store(out + i + v * lanes<Real>, sums[v]);
    }
  }

  // In place: a pass reads only at and after what it writes, and trims one axis to a patch's side.
  void convolve_block(Real* block, Real* spare_plane) const {
    const auto& strides = block_strides;
    if constexpr (D == 3) convolve(block, strides[2], block, Index(patch_side) * strides[2]);
    for (Id z = 0; z < (D == 3 ? patch_side : 1); ++z) {
      Real* plane = block + Index(z) * strides[D - 1];
      const Index count = D == 1 ? patch_side : patch_side * strides[std::min(1, D - 1)];
      if constexpr (D > 1) convolve(plane, strides[1], spare_plane, count);
      // In 3-D the overrun could reach the next plane.
      convolve(D > 1 ? spare_plane : plane, 1, D == 3 ? spare_plane : plane, count);
      if constexpr (D == 3) std::copy_n(spare_plane, count, plane);
    }
  }
};

}  // namespace nembed
