// As in src/cpu/fields/sampled.cpp. Neighbouring threads read neighbouring partners.
#include "pair.cuh"

KERNEL sampled_sums(const Real* points, const Real* weights, Index size, double umap_a,
                    double umap_b, double core, const Index* shifts, const double* factors,
                    Index shift_count, Real* values, Real* forces) {
  const Index n = thread_number();
  if (n >= size) return;
  const UmapKernel umap = {Real(umap_a), Real(umap_b), Real(core)};
  Real own[DIM];
  for (int a = 0; a < DIM; ++a) own[a] = points[n * DIM + a];
  PairSums<Real> sums;
  sums.add(own, own, weights ? weights[n] : 1, umap);
  for (Index i = 0; i < 2 * shift_count; ++i) {
    Index m = n + (i % 2 ? size - shifts[i / 2] : shifts[i / 2]);
    m -= m < size ? 0 : size;
    sums.add(own, points + m * DIM, Real(factors[i / 2]) * (weights ? weights[m] : 1), umap);
  }
  sums.write(n, values, forces);
}
