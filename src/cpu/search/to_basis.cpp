#include "nembed/neighbors.hpp"
#include "search/byte_rows.hpp"
#include "search/panel.hpp"

namespace nembed {
namespace {

constexpr Index rows_per_task = 12 * tile_rows, entries_per_task = 1 << 14;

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
  if (bytes_to_basis(data, centre, basis, out, squared_lengths)) return;
  const Index features = data.cols, stride = round_up(features, lanes<float>);
  const Index columns = round_up(basis.rows, panel_width);
  Buffer<float> panels(columns * features), origin(stride, 0);
  std::copy_n(centre, features, origin.begin());
  parallel_chunks(features, 1 + entries_per_task / columns, [&](Index begin, Index end) {
    for (Index column = 0; column < columns; ++column) {
      for (Index f = begin; f < end; ++f)
        panels[place_in_panels(column, f, features)] = column < basis.rows ? basis[column][f] : 0;
    }
  });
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
        copy_products(products, count, basis.rows - column, out + first * basis.rows + column,
                      basis.rows);
      }
    }
  });
}

}  // namespace nembed
