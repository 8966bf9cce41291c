#include "nembed/neighbors.hpp"
#include "search/panel.hpp"

namespace nembed {
namespace {

constexpr Index rows_per_task = 12 * tile_rows;

void write_products(const float* tile, Index stride, const float* panel, Index features,
                    float (&products)[tile_rows][panel_width]) {
  Vec<float> sums[tile_rows][panel_vectors] = {};
  add_tile_product(tile, stride, panel, features, sums);
  NEMBED_UNROLL
  for (int r = 0; r < tile_rows; ++r) {
    for (int v = 0; v < panel_vectors; ++v) store(&products[r][v * lanes<float>], sums[r][v]);
  }
}

}  // namespace

void to_basis(const Rows& data, const float* centre, Matrix<const float> basis, float* out,
              float* squared_lengths) {
  const Index features = data.cols, stride = round_up(features, lanes<float>);
  Buffer<float> panels(round_up(basis.rows, panel_width) * features, 0), origin(stride, 0);
  std::copy_n(centre, features, origin.begin());
  for (Index column = 0; column < basis.rows; ++column) {
    for (Index f = 0; f < features; ++f)
      panels[place_in_panels(column, f, features)] = basis[column][f];
  }
  parallel_chunks(data.rows, rows_per_task, [&](Index begin, Index end) {
    Buffer<float> tile(tile_rows * stride, 0);
    for (Index first = begin; first < end; first += tile_rows) {
      const Index count = std::min<Index>(tile_rows, end - first);
      for (Index r = 0; r < count; ++r) {
        float* row = &tile[r * stride];
        data.read(first + r, row);
        squared_lengths[first + r] = centre_row(row, origin.data(), stride, row).squared_length;
      }
      for (Index column = 0; column < basis.rows; column += panel_width) {
        float products[tile_rows][panel_width];
        write_products(tile.data(), stride, &panels[column * features], features, products);
        for (Index r = 0; r < count; ++r) {
          std::copy_n(products[r], std::min<Index>(panel_width, basis.rows - column),
                      out + (first + r) * basis.rows + column);
        }
      }
    }
  });
}

}  // namespace nembed
