#include <cmath>

#include "optimize/strips.hpp"

namespace nembed {
namespace {

using strips::strip;
constexpr Index per_task = strips::strips_per_task * strip;

// Calls body(rows, first) for runs of rows.
template <class Body>
void for_each_run(Matrix<const float> rows, const Body& body) {
  parallel_chunks(rows.rows, chunk_count(per_task, rows.cols), [&](Index begin, Index end) {
    body(Matrix<const float>{rows[begin], end - begin, rows.cols}, begin);
  });
}

}  // namespace

void dot_products(Vectors left, Vectors right, Index size, double* out) {
  const Index count = left.size() * right.size();
  strips::reduce(size, strip, count, out, [&](Index begin, Index end, double* sums) {
    for (const float* a : left) {
      for (const float* b : right) *sums++ += strips::dot(a + begin, b + begin, end - begin);
    }
  });
}

double sum(const float* vector, Index size) {
  double total;
  strips::reduce(size, strip, 1, &total, [&](Index begin, Index end, double* sums) {
    *sums += strips::sum(vector + begin, end - begin);
  });
  return total;
}

void combine(Vectors vectors, const double* coefficients, Index size, float* out) {
  const std::vector<float> factors(coefficients, coefficients + vectors.size());
  parallel_chunks(size, per_task, [&](Index begin, Index end) {
    strips::combine(vectors, factors.data(), begin, end, out);
  });
}

void divide_rows(Matrix<const float> rows, const float* divisors, float* out) {
  for_each_run(rows, [=](Matrix<const float> run, Index first) {
    strips::divide(run, divisors + first, out + first * run.cols);
  });
}

void cap_rows(Matrix<const float> rows, float limit, float* out) {
  for_each_run(rows, [=](Matrix<const float> run, Index first) {
    float* to = out + first * run.cols;
    strips::for_each_row(run.rows, run.cols, [=](Index n, Index dimension) {
      const float* row = run.data + n * dimension;
      float squared = 0;
      for (Index a = 0; a < dimension; ++a) squared += row[a] * row[a];
      const float factor = limit / std::max(limit, std::sqrt(squared));
      for (Index a = 0; a < dimension; ++a) to[n * dimension + a] = row[a] * factor;
    });
  });
}

}  // namespace nembed
