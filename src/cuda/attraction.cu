#include "common.cuh"

// Point n is row order[n] of the graph, whose columns are numbered as points.
KERNEL attract(const Index* starts, const Id* columns, const float* weights, const Id* order,
               Index is_quadratic, const float* points, Index size, float* energies,
               float* gradient, float* stiffnesses) {
  const Index n = thread_number();
  if (n >= size) return;
  float own[DIM], force[DIM] = {}, energy = 0, stiffness = 0;
  for (int a = 0; a < DIM; ++a) own[a] = points[n * DIM + a];
  for (Index e = starts[order[n]], end = starts[order[n] + 1]; e < end; ++e) {
    const float* other = points + Index(columns[e]) * DIM;
    float squared = 0, weight = weights[e];
    for (int a = 0; a < DIM; ++a) squared += (own[a] - other[a]) * (own[a] - other[a]);
    energy += weight * (is_quadratic ? squared : log1p(squared));
    if (!is_quadratic) weight /= 1 + squared;
    stiffness += weight;
    for (int a = 0; a < DIM; ++a) force[a] += weight * (own[a] - other[a]);
  }
  energies[n] = energy;
  stiffnesses[n] = 4 * stiffness;
  for (int a = 0; a < DIM; ++a) gradient[n * DIM + a] = 4 * force[a];
}
