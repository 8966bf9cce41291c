// Arithmetic on strips of long vectors, from which kernels put together their passes.
#pragma once

#include "nembed/vectors.hpp"
#include "runtime/dimension.hpp"
#include "simd/vector.hpp"

namespace nembed::strips {

using V = Vec<float>;
constexpr int W = lanes<float>;

// A strip of every operand stays in the first-level cache, and bounds a float sum's rounding error.
constexpr Index strip = 1024;
constexpr Index strips_per_task = 4;

// term(i) is the vector of terms from i on, last(i) a single one.
template <class Term, class Last>
NEMBED_INLINE double sum(Index begin, Index end, const Term& term, const Last& last) {
  V sums[4] = {};
  for (; begin + 4 * W <= end; begin += 4 * W) {
    for (int v = 0; v < 4; ++v) sums[v] += term(begin + v * W);
  }
  double total =
      lane_sum(__builtin_convertvector((sums[0] + sums[1]) + (sums[2] + sums[3]), Vec<double, W>));
  for (; begin < end; ++begin) total += last(begin);
  return total;
}

inline double sum(const float* a, Index count) {
  return sum(0, count, [&](Index i) { return load(a + i); }, [&](Index i) { return a[i]; });
}

inline double dot(const float* a, const float* b, Index count) {
  return sum(
      0, count, [&](Index i) { return load(a + i) * load(b + i); },
      [&](Index i) { return double(a[i]) * b[i]; });
}

// `out` may be one of the vectors.
inline void combine(Vectors vectors, const float* factors, Index begin, Index end, float* out) {
  for (; begin + 4 * W <= end; begin += 4 * W) {
    V sums[4] = {};
    for (std::size_t k = 0; k < vectors.size(); ++k) {
      for (int v = 0; v < 4; ++v) sums[v] += factors[k] * load(vectors[k] + begin + v * W);
    }
    for (int v = 0; v < 4; ++v) store(out + begin + v * W, sums[v]);
  }
  for (; begin < end; ++begin) {
    float total = 0;
    for (std::size_t k = 0; k < vectors.size(); ++k) total += factors[k] * vectors[k][begin];
    out[begin] = total;
  }
}

// Calls body(row, dimension), where a small dimension is a constant so that the loop vectorises.
template <class Body>
void for_each_row(Index count, Index dimension, const Body& body) {
  with_any_dimension(dimension, [&]<int D>() {
    for (Index n = 0; n < count; ++n) body(n, D ? D : dimension);
  });
}

// `out` may be the rows themselves.
inline void divide(Matrix<const float> rows, const float* divisors, float* out) {
  if (out != rows.data) std::copy_n(rows.data, rows.rows * rows.cols, out);
  for_each_row(rows.rows, rows.cols, [=](Index n, Index dimension) {
    const float factor = 1 / divisors[n];
    for (Index a = 0; a < dimension; ++a) out[n * dimension + a] *= factor;
  });
}

// Adds what add_strip(begin, end, sums) leaves in `count` sums, in an order fixed by the sizes.
template <class AddStrip>
void reduce(Index size, Index per_strip, Index count, double* out, const AddStrip& add_strip) {
  const Index stride = round_up(count, 8), per_task = strips_per_task * per_strip;
  Buffer<double> parts(chunk_count(size, per_task) * stride);
  parallel_chunks(size, per_task, [&](Index begin, Index end) {
    double* sums = parts.data() + begin / per_task * stride;
    std::fill_n(sums, count, 0.0);
    for (; begin < end; begin += per_strip)
      add_strip(begin, std::min(end, begin + per_strip), sums);
  });
  std::fill_n(out, count, 0.0);
  for (std::size_t part = 0; part < parts.size(); part += stride) {
    for (Index k = 0; k < count; ++k) out[k] += parts[part + k];
  }
}

}  // namespace nembed::strips
