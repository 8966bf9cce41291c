// All pairs. A block takes the sources through shared memory, a tile at a time.
#include "pair.cuh"

constexpr int tile_size = DIM < 32 ? block_size : 4096 / (DIM + 1);

// `weights` has one for each source, or with `per_pair` a row for each target; null is all ones.
KERNEL exact_sums(const Real* sources, const Real* weights, Index per_pair, Index source_count,
                  double umap_a, double umap_b, double core, const Real* targets, Index size,
                  Real* values, Real* forces) {
  __shared__ Real tile[tile_size * DIM], charges[tile_size];
  const Index n = lesser(thread_number(), size - 1);
  Real target[DIM];
  for (int a = 0; a < DIM; ++a) target[a] = targets[n * DIM + a];
  const UmapKernel umap = {Real(umap_a), Real(umap_b), Real(core)};
  PairSums<double> total;
  for (Index first = 0; first < source_count; first += tile_size) {
    const int count = int(lesser<Index>(tile_size, source_count - first)), own = threadIdx.x;
    __syncthreads();
    for (int i = own; i < count * DIM; i += block_size) tile[i] = sources[first * DIM + i];
    if (own < count) charges[own] = weights && !per_pair ? weights[first + own] : 1;
    __syncthreads();
    PairSums<Real> part;
    for (int m = 0; m < count; ++m) {
      part.add(target, tile + m * DIM,
               per_pair ? weights[n * source_count + first + m] : charges[m], umap);
    }
    total.value += part.value;
    for (int a = 0; a < DIM; ++a) total.force[a] += part.force[a];
  }
  if (thread_number() < size) total.write(n, values, forces);
}
