// B-spline stencils: spreading points onto one tile of nodes, and reading values back from it.
#pragma once

#include "fields/boxes.hpp"

namespace nembed {

// Cells along a tile's side. Larger tiles convolve less halo, and more empty space.
template <int D>
constexpr int tile_cells = D == 1   ? 256
                           : D == 2 ? 32
                                    : 16;

// `nodes` is a tile's patch, and may be read and written up to 16 entries past its end.
// Sums are written by sorted position.
template <class Real, int D>
struct Splines {
  using Strides = std::array<Id, D>;

  explicit Splines(int order);

  void (*spread)(const Boxes<Real, D>& tiles, Piece piece, Real* nodes, Strides strides);
  void (*gather)(const Boxes<Real, D>& tiles, Piece piece, const Real* nodes, Strides strides,
                 Real force_per_slope, Sums<Real> out);
};

}  // namespace nembed
