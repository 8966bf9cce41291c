#include "search/byte_rows.hpp"

#include <atomic>
#include <cmath>

#include "nembed/neighbors.hpp"
#include "search/panel.hpp"
#include "simd/masks.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;
constexpr Index rows_per_task = 24 * tile_rows;

// Apart from its caller, whose captures the bytes might alias, so that it is vectorised.
bool round_row(const float* __restrict row, Index features, float factor, float low, float inverse,
               std::uint8_t* __restrict bytes) {
  int misfits = 0;
  for (Index f = 0; f < features; ++f) {
    const float level = (factor * row[f] - low) * inverse;
    const int nearest = int(lane_min(lane_max(level + 0.5f, 0.f), 255.f));
    misfits |= !(std::abs(level - float(nearest)) <= byte_tolerance);
    bytes[f] = std::uint8_t(nearest);
  }
  return !misfits;
}

// From factor * bytes to `centre`.
float squared_distance(const std::uint8_t* bytes, float factor, const float* centre,
                       Index features) {
  constexpr int run = 4 * W;
  float squares[run] = {};
  const auto add = [&](Index first, Index count) {
    for (Index i = 0; i < count; ++i) {
      const float along = factor * float(bytes[first + i]) - centre[first + i];
      squares[i] += along * along;
    }
  };
  Index f = 0;
  for (; f + run <= features; f += run) add(f, run);
  add(f, features - f);
  return lane_sum((load(squares) + load(squares + W)) +
                  (load(squares + 2 * W) + load(squares + 3 * W)));
}

// Coordinate c is  steps[c] * (the product of the bytes and column c) + offsets[c].
struct ByteBasis {
  ByteBasis(const Rows& data, const float* centre, Matrix<const float> basis)
      : words(chunk_count(data.cols, 4)),
        steps(round_up(basis.rows, panel_width), 0),
        offsets(steps),
        panels(steps.size() * words) {
    parallel_chunks(steps.size(), lanes<float>, [&](Index begin, Index end) {
      for (Index column = begin; column < end; ++column) {
        std::vector<std::int8_t> levels(4 * words, 0);
        if (column < basis.rows) read_axis(data, centre, basis[column], column, levels.data());
        for (Index w = 0; w < words; ++w)
          std::memcpy(&panels[place_in_panels(column, w, words)], &levels[4 * w], 4);
      }
    });
  }

  void read_axis(const Rows& data, const float* centre, const float* axis, Index column,
                 std::int8_t* levels) {
    float largest = 1e-30f;
    for (Index f = 0; f < data.cols; ++f) largest = std::max(largest, std::abs(axis[f]));
    const double step = double(largest) / basis_levels;
    double offset = 0;
    for (Index f = 0; f < data.cols && is_on_grid; ++f) {
      const double level = std::nearbyint(axis[f] / step);
      if (!(std::abs(axis[f] - level * step) <= 1e-6 * largest)) {
        is_on_grid = false;
        return;
      }
      levels[f] = std::int8_t(level);
      offset += level * (data.factor * byte_shift - (data.origin ? data.origin[f] : 0) - centre[f]);
    }
    steps[column] = float(step * data.factor);
    offsets[column] = float(step * offset);
  }

  Index words;
  Buffer<float> steps, offsets;
  Buffer<Int8x4> panels;
  std::atomic<bool> is_on_grid = true;
};

__attribute__((noinline)) void write_products(const Int8x4* tile, const ByteBasis& basis,
                                              Index column,
                                              float (&products)[tile_rows][panel_width]) {
  Vec<Int8x4> sums[tile_rows][panel_vectors] = {};
  add_tile_product(tile, basis.words, &basis.panels[column * basis.words], basis.words, sums);
  NEMBED_UNROLL
  for (int r = 0; r < tile_rows; ++r) {
    NEMBED_UNROLL
    for (int v = 0; v < panel_vectors; ++v) {
      store(&products[r][v * W],
            __builtin_convertvector(sums[r][v], V) * load(&basis.steps[column + v * W]) +
                load(&basis.offsets[column + v * W]));
    }
  }
}

}  // namespace

bool bytes_to_basis(const Rows& data, const float* centre, Matrix<const float> axes, float* out,
                    float* squared_lengths) {
  const std::uint8_t* bytes = plain_bytes(data);
  if (!bytes) return false;
  const ByteBasis basis(data, centre, axes);
  if (!basis.is_on_grid) return false;
  Buffer<float> origin(data.cols);
  for (Index f = 0; f < data.cols; ++f)
    origin[f] = float(centre[f] + (data.origin ? data.origin[f] : 0));
  parallel_chunks(data.rows, rows_per_task, [&](Index begin, Index end) {
    Buffer<Int8x4> tile(tile_rows * basis.words, 0);
    for (Index first = begin; first < end; first += tile_rows) {
      const Index count = std::min<Index>(tile_rows, end - first), features = data.cols;
      for (Index r = 0; r < count; ++r) {
        auto* __restrict to = reinterpret_cast<std::uint8_t*>(&tile[r * basis.words]);
        const std::uint8_t* from = bytes + (first + r) * features;
        for (Index f = 0; f < features; ++f) to[f] = std::uint8_t(from[f] - byte_shift);
        squared_lengths[first + r] =
            squared_distance(from, float(data.factor), origin.data(), features);
      }
      for (Index column = 0; column < axes.rows; column += panel_width) {
        float products[tile_rows][panel_width];
        write_products(tile.data(), basis, column, products);
        copy_products(products, count, axes.rows - column, out + first * axes.rows + column,
                      axes.rows);
      }
    }
  });
  return true;
}

bool round_to_bytes(const Rows& data, float low, float step, std::uint8_t* out) {
  std::atomic<bool> fits = true;
  const Index features = data.cols;
  const float* values = scalable_floats(data);
  const float factor = values ? float(data.factor) : 1;
  parallel_chunks(data.rows, 1 + (1 << 17) / features, [&](Index begin, Index end) {
    Buffer<float> buffer(features);
    for (Index n = begin; n < end && fits; ++n) {
      if (!values) data.read(n, buffer.data());
      const float* row = values ? values + n * features : buffer.data();
      if (!round_row(row, features, factor, low, 1 / step, out + n * features)) fits = false;
    }
  });
  return fits;
}

}  // namespace nembed
