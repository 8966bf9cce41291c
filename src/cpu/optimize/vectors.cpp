#include "nembed/vectors.hpp"

#include <cmath>

#include "runtime/dimension.hpp"
#include "simd/vector.hpp"

namespace nembed {
namespace {

using V = Vec<float>;
constexpr int W = lanes<float>;

// A strip of every operand stays in the first-level cache, and bounds a float sum's rounding error.
constexpr Index strip = 1024;
constexpr Index per_task = 8 * strip;

// term(i) is the vector of terms from i on, last(i) a single one.
template <class Term, class Last>
NEMBED_INLINE double sum_strip(Index begin, Index end, const Term& term, const Last& last) {
  V sums[4] = {};
  for (; begin + 4 * W <= end; begin += 4 * W) {
    for (int v = 0; v < 4; ++v) sums[v] += term(begin + v * W);
  }
  double total =
      lane_sum(__builtin_convertvector((sums[0] + sums[1]) + (sums[2] + sums[3]), Vec<double, W>));
  for (; begin < end; ++begin) total += last(begin);
  return total;
}

// Adds what add_strip(begin, end, sums) leaves in `count` sums, in an order fixed by `size` alone.
template <class AddStrip>
void reduce(Index size, Index count, double* out, const AddStrip& add_strip) {
  const Index stride = round_up(count, 8);
  Buffer<double> parts(chunk_count(size, per_task) * stride, 0);
  parallel_chunks(size, per_task, [&](Index begin, Index end) {
    double* sums = parts.data() + begin / per_task * stride;
    for (; begin < end; begin += strip) add_strip(begin, std::min(end, begin + strip), sums);
  });
  std::fill_n(out, count, 0.0);
  for (std::size_t part = 0; part < parts.size(); part += stride) {
    for (Index k = 0; k < count; ++k) out[k] += parts[part + k];
  }
}

// Calls body(row, dimension), where a small dimension is a constant so that the loop vectorises.
template <class Body>
void for_each_row(Matrix<const float> rows, const Body& body) {
  parallel_chunks(rows.rows, chunk_count(2 * per_task, rows.cols), [&](Index begin, Index end) {
    const auto run = [&](auto dimension) {
      for (Index n = begin; n < end; ++n) body(n, dimension);
    };
    with_any_dimension(rows.cols, [&]<int D>() {
      if constexpr (D == 0) {
        run(rows.cols);
      } else {
        run(std::integral_constant<Index, D>{});
      }
    });
  });
}

}  // namespace

void dot_products(Vectors left, Vectors right, Index size, double* out) {
  reduce(size, left.size() * right.size(), out, [&](Index begin, Index end, double* sums) {
    for (const float* a : left) {
      for (const float* b : right) {
        *sums++ += sum_strip(
            begin, end, [&](Index i) { return load(a + i) * load(b + i); },
            [&](Index i) { return double(a[i]) * b[i]; });
      }
    }
  });
}

double sum(const float* vector, Index size) {
  double total;
  reduce(size, 1, &total, [&](Index begin, Index end, double* sums) {
    *sums += sum_strip(
        begin, end, [&](Index i) { return load(vector + i); }, [&](Index i) { return vector[i]; });
  });
  return total;
}

void combine(Vectors vectors, const double* coefficients, Index size, float* out) {
  const std::vector<float> factors(coefficients, coefficients + vectors.size());
  parallel_chunks(size, per_task, [&](Index begin, Index end) {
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
  });
}

void divide_rows(Matrix<const float> rows, const float* divisors, float* out) {
  for_each_row(rows, [=](Index n, auto dimension) {
    const float factor = 1 / divisors[n];
    for (Index a = 0; a < dimension; ++a)
      out[n * dimension + a] = rows.data[n * dimension + a] * factor;
  });
}

void cap_rows(Matrix<const float> rows, float limit, float* out) {
  for_each_row(rows, [=](Index n, auto dimension) {
    const float* row = rows.data + n * dimension;
    float squared = 0;
    for (Index a = 0; a < dimension; ++a) squared += row[a] * row[a];
    const float factor = limit / std::max(limit, std::sqrt(squared));
    for (Index a = 0; a < dimension; ++a) out[n * dimension + a] = row[a] * factor;
  });
}

}  // namespace nembed
