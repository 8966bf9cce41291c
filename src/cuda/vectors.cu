// The arithmetic of an optimiser. Each call makes one pass over up to six vectors; the rest are
// null.
#include "common.cuh"

using Vector = const float*;
using Place = const double*;
constexpr int most_vectors = 6;

// Each block writes its part of every product. A null `other` is all ones.
KERNEL dot_products(Vector other, Index size, double* parts, Vector v0, Vector v1, Vector v2,
                    Vector v3, Vector v4, Vector v5) {
  const Vector vectors[most_vectors] = {v0, v1, v2, v3, v4, v5};
  double sums[most_vectors] = {};
  for (Index i = thread_number(); i < size; i += thread_total()) {
    const double factor = other ? other[i] : 1;
    for (int k = 0; k < most_vectors; ++k) sums[k] += vectors[k] ? factor * vectors[k][i] : 0;
  }
  for (int k = 0; k < most_vectors; ++k) {
    const double sum = vectors[k] ? block_sum(sums[k]) : 0;
    if (threadIdx.x == 0) parts[blockIdx.x * most_vectors + k] = sum;
  }
}

// A coefficient is c, unless an earlier kernel has left it at p.
KERNEL combine(Index size, float* out, Vector v0, Vector v1, Vector v2, Vector v3, Vector v4,
               Vector v5, double c0, double c1, double c2, double c3, double c4, double c5,
               Place p0, Place p1, Place p2, Place p3, Place p4, Place p5) {
  const Index i = thread_number();
  if (i >= size) return;
  const Vector vectors[most_vectors] = {v0, v1, v2, v3, v4, v5};
  const double coefficients[most_vectors] = {c0, c1, c2, c3, c4, c5};
  const Place places[most_vectors] = {p0, p1, p2, p3, p4, p5};
  float sum = 0;
  for (int k = 0; k < most_vectors; ++k) {
    if (vectors[k]) sum += float(places[k] ? *places[k] : coefficients[k]) * vectors[k][i];
  }
  out[i] = sum;
}

KERNEL cap_rows(Vector rows, Index size, Index width, double limit, float* out) {
  const Index n = thread_number();
  if (n >= size) return;
  float squared = 0;
  for (Index i = n * width; i < (n + 1) * width; ++i) squared += rows[i] * rows[i];
  const float factor = float(limit) / greater(float(limit), sqrt(squared));
  for (Index i = n * width; i < (n + 1) * width; ++i) out[i] = rows[i] * factor;
}
