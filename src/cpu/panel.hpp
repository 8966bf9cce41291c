// The inner kernel of a matrix product: a tile of rows against a panel of columns.
#pragma once

#include "simd.hpp"

namespace nembed {

// As many sums as the registers hold beside the operands.
constexpr int tile_rows = NEMBED_VECTOR_BYTES == 64 ? 8 : 6;
constexpr int panel_vectors = 2;
constexpr int panel_width = panel_vectors * lanes<float>;

// A panel stores feature f of its column c at [f * panel_width + c].
constexpr Index place_in_panels(Index column, Index feature, Index features) {
  return (column / panel_width * features + feature) * panel_width + column % panel_width;
}

using TileSums = Vec<float>[tile_rows][panel_vectors];

// sums[r][c] += tile[r] . column c, where the tile's rows have `features` entries each.
NEMBED_INLINE void add_tile_product(const float* tile, const float* panel, Index features,
                                    TileSums& sums) {
  for (Index f = 0; f < features; ++f, panel += panel_width) {
    NEMBED_UNROLL
    for (int r = 0; r < tile_rows; ++r) {
      NEMBED_UNROLL
      for (int v = 0; v < panel_vectors; ++v) {
        sums[r][v] += tile[r * features + f] * load(panel + v * lanes<float>);
      }
    }
  }
}

// out = scale * row - centre; returns its squared length.
template <class T>
NEMBED_INLINE float centre_row(const T* row, float scale, const float* centre, Index features,
                               float* out) {
  Vec<float> squares{};
  Index f = 0;
  for (; f + lanes<float> <= features; f += lanes<float>) {
    const Vec<float> centred = scale * load_floats(row + f) - load(centre + f);
    store(out + f, centred);
    squares += centred * centred;
  }
  float squared = lane_sum(squares);
  for (; f < features; ++f) {
    out[f] = scale * row[f] - centre[f];
    squared += out[f] * out[f];
  }
  return squared;
}

}  // namespace nembed
