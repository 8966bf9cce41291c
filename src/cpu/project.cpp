// Passes over the user's data, read where it lies.
#include <bit>

#include "nembed/neighbors.hpp"
#include "panel.hpp"

namespace nembed {
namespace {

// Rows that meet a panel while it is in the cache.
constexpr Index rows_per_task = 12 * tile_rows;

template <class T>
void project_rows(Matrix<const T> data, float scale, const float* centre, const float* panels,
                  Matrix<float> out, float* squared_lengths) {
  const Index features = data.cols;
  parallel_chunks(data.rows, rows_per_task, [&](Index begin, Index end) {
    Buffer<float> tile(tile_rows * features, 0);
    for (Index first = begin; first < end; first += tile_rows) {
      const Index count = std::min<Index>(tile_rows, end - first);
      for (Index r = 0; r < count; ++r) {
        squared_lengths[first + r] =
            centre_row(data[first + r], scale, centre, features, &tile[r * features]);
      }
      for (Index column = 0; column < out.cols; column += panel_width) {
        TileSums sums = {};
        add_tile_product(tile.data(), panels + column * features, features, sums);
        float products[tile_rows][panel_width];
        NEMBED_UNROLL
        for (int r = 0; r < tile_rows; ++r) {
          for (int v = 0; v < panel_vectors; ++v) store(&products[r][v * lanes<float>], sums[r][v]);
        }
        for (Index r = 0; r < count; ++r) {
          std::copy_n(products[r], std::min<Index>(panel_width, out.cols - column),
                      out[first + r] + column);
        }
      }
    }
  });
}

}  // namespace

float largest_magnitude(Matrix<const float> data) {
  // As integers, magnitudes keep their order, and infinity and NaN come last.
  constexpr Index chunk = 1 << 16;
  const Index size = data.rows * data.cols;
  std::vector<std::int32_t> parts(chunk_count(size, chunk) + 1, 0);
  parallel_chunks(size, chunk, [&](Index begin, Index end) {
    std::int32_t largest = 0;
    for (Index i = begin; i < end; ++i) {
      largest = std::max(largest, std::bit_cast<std::int32_t>(data.data[i]) & 0x7fffffff);
    }
    parts[begin / chunk] = largest;
  });
  return std::bit_cast<float>(*std::max_element(parts.begin(), parts.end()));
}

void project(Rows data, float scale, const float* centre, Matrix<const float> basis, float* out,
             float* squared_lengths) {
  Buffer<float> panels(round_up(basis.rows, panel_width) * basis.cols, 0);
  for (Index column = 0; column < basis.rows; ++column) {
    for (Index f = 0; f < basis.cols; ++f)
      panels[place_in_panels(column, f, basis.cols)] = basis[column][f];
  }
  std::visit(
      [&](auto rows) {
        project_rows(rows, scale, centre, panels.data(), {out, rows.rows, basis.rows},
                     squared_lengths);
      },
      data);
}

}  // namespace nembed
