#include "common.cuh"

// Each block writes the greatest of each coordinate's negative, and then of each coordinate.
KERNEL bounds(const REAL* points, Index size, double* parts) {
  for (int side = 0; side < 2 * DIM; ++side) {
    double own = -infinity();
    for (Index n = thread_number(); n < size; n += thread_total()) {
      own = largest_of(own, side < DIM ? -points[n * DIM + side] : points[n * DIM + side - DIM]);
    }
    own = block_largest(own);
    if (threadIdx.x == 0) parts[blockIdx.x * 2 * DIM + side] = own;
  }
}
